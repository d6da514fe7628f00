
#include "options/features/features.h"
#include "util/progress.h"
#include "util/text.h"

namespace perftest {

namespace {

void check_threads(const Options& options) {
  if (options.device_count() > 1) {
    refuse_if(std::ranges::count(split(*options.device, ','), "") > 0,
              "--ib-dev (-d) has an empty name in its list");
    if (options.thread_count() < options.device_count() || options.device_count() > 64)
      throw Error(fmt::format("{} devices need a thread each", options.device_count()), {},
                  "give up to 64, and no smaller --threads");
    refuse_both(options.cm_queues, "a list of devices", "--rdma_cm (-R)",
                "its route decides the device");
    refuse_both(options.test.raw, "a list of devices", "raw Ethernet",
                "the addresses belong to one port");
  }
  if (options.thread_count() == 1) return;
  constexpr std::string_view reason = "each thread would receive every message";
  refuse_both(options.multicast_group || options.multicast, "more than one thread", "multicast",
              reason);
  refuse_both(options.promiscuous || options.sniffer, "more than one thread",
              "--promiscuous or --sniffer", reason);
}

void plan_threads(const Planning& planning) {
  const Options& options = planning.options;
  const std::uint32_t threads = options.thread_count();
  planning.stream.workload.threads = threads;
  planning.note(options.qps && *options.qps < threads,
                fmt::format("--qp {} becomes {}, one for each thread", options.qps.value_or(0),
                            planning.stream.workload.qps));
  planning.note(options.test.raw && options.flows && *options.flows < threads,
                fmt::format("--flows {} becomes {}, one for each thread", options.flows.value_or(0),
                            threads));
}

void finish_threads(const Planning& planning) {
  refuse_upstream(planning, planning.stream.workload.threads > 1, "more than one thread or device");
  const std::uint32_t busy = planning.plan.busy_threads();
  const std::uint32_t cores = planning.capabilities.cores;
  planning.note(busy > cores, fmt::format("{} threads share {}, which will hold them back", busy,
                                          counted(cores, "core")));
}

}  // namespace

// clang-format off
Feature threads_feature() {
  return {.title = "Threads", .options = {
    {.name = "threads", .value = integer(&Options::threads, {1, most_threads}), .neutral = "1",
     .tools = measuring, .scope = Scope::shared,
     .setting = {"workload.threads", &Workload::threads},
     .help = "Traffic threads, each with its own queue pairs and core (default: one for each device)",
     .raw_help = "Traffic threads, each with its own flows and core"},
  }, .check = check_threads, .plan = plan_threads, .finish = finish_threads};
}
// clang-format on

}  // namespace perftest
