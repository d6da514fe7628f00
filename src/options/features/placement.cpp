#include "host/placement.h"

#include <iterator>

#include "options/features/features.h"
#include "options/make_plan.h"
#include "util/text.h"

namespace perftest {

namespace {

Value cores() {
  const auto read = [](std::string_view input) {
    constexpr Range numbers{0, 65535};
    std::set<unsigned> cpus;
    for (const std::string& part : split(input, ',')) {
      const auto dash = std::min(part.find('-'), part.size());
      const auto first = read_integer(part.substr(0, dash), numbers, Quantity::count);
      const auto last = dash == part.size()
                            ? first
                            : read_integer(part.substr(dash + 1), numbers, Quantity::count);
      if (last < first) throw Error("a range runs upward, as in 0-3,8");
      for (auto cpu = first; cpu <= last; ++cpu) cpus.insert(static_cast<unsigned>(cpu));
    }
    return std::optional(cpus);
  };
  return parsed(&Options::cores, "list", "", read,
                [](const std::set<unsigned>& cpus) { return listed(cpus, ","); });
}

// Two ends that both spin need a CPU for each of their threads. With a background stream each pins
// its threads, and from the same CPUs both would choose the same.
std::optional<std::string> shared_cpus(const StreamPlan& stream, bool has_background,
                                       const Offer& own, const Offer& peer) {
  Cpus common;
  std::ranges::set_intersection(own.cpus, peer.cpus, std::inserter(common, common.end()));
  const std::size_t in_all = own.cpus.size() + peer.cpus.size() - common.size();
  const bool are_too_few = stream.workload.both_spin() && !stream.queues.events &&
                           !common.empty() &&
                           (in_all < 2 * std::size_t{stream.workload.threads} ||
                            (has_background && own.cpus == peer.cpus));
  const bool is_one_machine = !own.boot_id.empty() && own.boot_id == peer.boot_id;
  return are_too_few && is_one_machine && peer.kind == PeerKind::perftest_ng
             ? std::optional(show_cpus(common))
             : std::nullopt;
}

void plan_placement(const Planning& planning) {
  if (!planning.is_measured()) return;
  planning.plan.pinned_cpus = planning.options.cores;
  planning.plan.numa_node = planning.options.numa_node;
  if (planning.peer)
    planning.plan.shared_cpus =
        shared_cpus(planning.stream, planning.options.background_bytes.has_value(), planning.own,
                    *planning.peer);
}

void finish_placement(const Planning& planning) {
  const Plan& plan = planning.plan;
  const Capabilities& capabilities = planning.capabilities;
  if (plan.realtime && plan.busy_threads() > capabilities.cores)
    throw Error(
        "--realtime would starve some of its own threads",
        fmt::format("{} would spin on {} of the CPUs", plan.busy_threads(), capabilities.cores),
        "lower --threads");
}

}  // namespace

void refuse_starvation(const Plan& plan, std::uint32_t cpus, bool shares_host) {
  const bool peer_spins =
      shares_host && (plan.measured().workload.both_spin() || !plan.measured().role.drives);
  const std::uint32_t spinners =
      plan.busy_threads() + (peer_spins ? plan.measured().workload.threads : 0);
  if (plan.realtime && spinners >= cpus)
    throw Error("--realtime would starve the other end, or the watchdog",
                fmt::format("{} would spin on the {} that this process may use",
                            counted(spinners, "thread"), counted(cpus, "CPU")),
                "allow it one more CPU than that");
}

// clang-format off
Feature placement_feature() {
  return {.title = "Placement", .options = {
    {.name = "pin_cores", .value = cores(),
     .excludes = {{"numa_node", "each says where to run"}},
     .setting = {"placement.pin_cores", &Plan::pinned_cpus},
     .help = "Run on these CPUs, such as 0-3,8"},
    {.name = "numa_node", .value = integer(&Options::numa_node, {0, int_max}),
     .setting = {"placement.numa_node", &Plan::numa_node},
     .help = "Run and allocate on this node (default: the adapter's)"},
    {.name = "disable_numa", .value = flag(&Options::no_numa),
     .help = "Do not bind to the adapter's node"},
    {.name = "realtime", .value = flag(&Plan::realtime),
     .setting = {"realtime"},
     .help = "Run the traffic under SCHED_FIFO, with all memory locked"},
  }, .plan = plan_placement, .finish = finish_placement};
}
// clang-format on

}  // namespace perftest
