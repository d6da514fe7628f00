#include "parameters/study_refusals.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "parameters/refusals.h"
#include "util/error.h"
#include "util/mapping.h"
#include "util/text.h"

namespace perftest {
namespace {

using Rivals = std::initializer_list<std::pair<bool, const char*>>;

void refuse_beside(bool typed, const char* option, Rivals rivals) {
  for (const auto& [is_typed, rival] : rivals)
    if (typed && is_typed) throw Error(fmt::format("{} cannot run with {}", option, rival));
}

void refuse_impossible_threads(const Options& options) {
  const Test test = options.test;
  if (options.device_count() > 1) {
    refuse_if(std::ranges::count(split(*options.device, ','), "") > 0,
              "--ib-dev (-d) has an empty name in its list");
    if (options.thread_count() < options.device_count() || options.device_count() > 64)
      throw Error(fmt::format("{} devices need a thread each", options.device_count()), {},
                  "give up to 64, and no smaller --threads");
    refuse_beside(
        true, "a list of devices",
        {{options.cm_queues, "--rdma_cm (-R), whose route decides"}, {test.raw, "raw Ethernet"}});
  }
  const bool many = options.thread_count() > 1;
  refuse_beside(many, "more than one thread",
                {{options.multicast_group || options.multicast, "multicast"},
                 {options.promiscuous || options.sniffer, "--promiscuous or --sniffer"}});
}

void refuse_impossible_rings(const Options& options) {
  refuse_beside(options.verifies(), "--verify",
                {{options.null_mr, "--use-null-mr"},
                 {options.payload_path && !options.test.raw, "--payload_file_path"}});
  refuse_beside(options.loads.has_value(), "--load",
                {{options.think_time_us > 0U, "--latency_gap"}});
  refuse_if(options.arrivals && !options.loads, "--arrival needs --load");
  refuse_if(options.timestamps == TimestampSource::adapter && options.test.verb == Verb::write &&
                !options.writes_immediate(),
            "--timestamps adapter needs --write_with_imm",
            "a plain write arrives with no completion");
}

void refuse_impossible_shapes(const Options& options) {
  refuse_beside(options.sizes.has_value(), "--sizes",
                {{options.size_bytes.has_value(), "--size (-s)"},
                 {options.all_sizes, "--all (-a)"},
                 {options.endless, "--run_infinitely"}});
  refuse_beside(options.endless, "--run_infinitely",
                {{options.repeat_count > 1U, "--repeat"},
                 {options.loads && options.loads->size() > 1, "a list of rates in --load"}});
  refuse_if(options.background_service_level && options.cm_queues,
            "--background-sl cannot run with --rdma_cm (-R)", "use --background-tclass");
  refuse_if((options.background_service_level || options.background_traffic_class) &&
                !options.background_bytes,
            "--background-sl and --background-tclass need --background");
  refuse_if(options.order && !options.walk_bytes, "--buffer-order needs --buffer-size");
  refuse_if(options.test.verb == Verb::atomic && options.offset_bytes.value_or(0) % 8 != 0,
            "--offset must be a multiple of 8 for an atomic operation");
}

void refuse_unjudged(const Plan& plan, const Requirement& requirement) {
  const auto refuse = [&](bool condition, const char* cause, const char* fix = "") {
    if (condition)
      throw Error(fmt::format("--require '{}' cannot be judged",
                              printable(requirement.typed, longest_shown)),
                  cause, fix);
  };
  const bool is_latency = plan.workload.test.is_latency();
  refuse(requirement.is_time() && !is_latency, "this tool measures no latency");
  refuse(requirement.is_bandwidth() && is_latency, "this tool measures no bandwidth");
  refuse(requirement.measure == Measure::peak && !plan.output.peak,
         "--noPeak (-N) leaves the peak out");
  refuse(requirement.measure == Measure::lost && plan.workload.endless &&
             !plan.workload.reliable() && !plan.raw && plan.role.peer == PeerKind::perftest,
         "perftest compares no counts in an endless run");
  refuse(requirement.measure == Measure::cpu && !plan.output.cpu_use,
         "it needs --cpu_util and --duration (-D)");
  refuse(requirement.is_bandwidth() && requirement.is_percent && !plan.line_bits_per_second,
         "the line rate is unknown", "give the limit in Gbit/s");
}

}  // namespace

void refuse_impossible_study(const Options& options) {
  refuse_impossible_threads(options);
  refuse_impossible_rings(options);
  refuse_impossible_shapes(options);
}

void refuse_beyond_study(const Plan& plan, const Capabilities& capabilities) {
  const Workload& workload = plan.workload;
  for (const Requirement& requirement : plan.output.requirements)
    refuse_unjudged(plan, requirement);
  if (plan.realtime && plan.busy_threads() > capabilities.cores)
    throw Error(
        "--realtime would starve some of its own threads",
        fmt::format("{} would spin on {} of the CPUs", plan.busy_threads(), capabilities.cores),
        "lower --threads");
  if (workload.timestamps && plan.role.leads && !capabilities.has_timestamps)
    throw Error("--timestamps adapter cannot run",
                capabilities.device + " has no completion timestamps")
        .as_unsupported();
  const std::uint32_t max_sge =
      workload.test.verb == Verb::read ? capabilities.max_sge_rd : capabilities.max_sge;
  if (const std::uint32_t most = std::min(max_sge, workload.sizes.front());
      plan.queues.num_sge > std::max(most, 1U))
    throw Error(fmt::format("--sge of {} is too many", plan.queues.num_sge),
                most == max_sge ? fmt::format("{} takes {}", capabilities.device, most)
                                : fmt::format("a message has only {} bytes", most))
        .as_unsupported();
  const std::uint64_t walk = plan.memory.walk_bytes;
  if (walk != 0 && (walk < round_up(workload.largest_size(), plan.memory.cache_line_bytes) ||
                    walk > std::numeric_limits<std::uint32_t>::max()))
    throw Error(fmt::format("--buffer-size gives each queue pair {}", show_bytes(walk)),
                "that must hold a message, and be under 4 GiB");
}

void refuse_starvation(const Plan& plan, std::uint32_t cpus, bool shares_host) {
  const bool peer_spins = shares_host && (plan.workload.both_run_loops() || !plan.role.drives);
  const std::uint32_t spinners = plan.busy_threads() + (peer_spins ? plan.workload.threads : 0);
  if (plan.realtime && spinners >= cpus)
    throw Error("--realtime would starve the other end, or the watchdog",
                fmt::format("{} thread{} would spin on the {} CPU{} that this process may use",
                            spinners, spinners == 1 ? "" : "s", cpus, cpus == 1 ? "" : "s"),
                "allow it one more CPU than that");
}

}  // namespace perftest
