
#include "options/features/features.h"
#include "packet/rule.h"

namespace perftest {

namespace {

using namespace tools;

constexpr Range counts{1, 65535};
constexpr Tools bursts{[](Test test) { return test.metric == Metric::burst_latency; },
                       "raw_ethernet_burst_lat"};

void check_raw_flows(const Options& options) {
  if (!options.test.raw) return;
  refuse_if(options.flows > 1 && !options.test.moves_frames(),
            "--flows is not for raw_ethernet_fs_rate", "--iters (-n) gives the number of rules");
  refuse_if(options.flow_count() == 1 && options.flows_burst > 1, "--flows_burst needs --flows");
  refuse_if(options.finds_frame_path() && (options.multicast || options.forwards),
            "--raw_mcast and --mac_fwd need --client or --server",
            "they have no one peer to connect to, so give the role and the addresses");
  refuse_both(options.uses_xdp() && (options.promiscuous || options.sniffer), "AF_XDP",
              "--promiscuous or --sniffer", "it would take the host's own traffic");
  refuse_both(options.uses_xdp() && options.service_level, "AF_XDP", "--sl (-S)",
              "its frames pass no queueing discipline, so use --vlan_pcp or -T");
}

void plan_raw_flows(const Planning& planning) {
  if (!planning.stream.raw) return;
  const Options& options = planning.options;
  RawPlan& raw = *planning.stream.raw;
  raw.promiscuous = options.promiscuous;
  raw.sniffer = options.sniffer;
  raw.multicast = options.multicast;
  raw.forwards = options.forwards;
  if (options.test.moves_frames())
    raw.flow_schedule.flows = static_cast<std::uint16_t>(options.flow_count());
  raw.keeps_rules = options.wait_before_release > Duration::zero();
  if (options.test.metric == Metric::bandwidth)
    raw.flow_schedule.burst = options.flows_burst.value_or(1);
  if (options.test.metric == Metric::burst_latency)
    raw.flow_schedule.burst = options.reply_every.value_or(1);
  planning.note((raw.promiscuous || raw.sniffer) && planning.side == Side::client &&
                    !options.loopback && options.goes_one_way(),
                "--promiscuous and --sniffer have no effect on a side that only sends");
}

void finish_raw_flows(const Planning& planning) {
  const Workload& workload = planning.stream.workload;
  if (!planning.stream.raw || workload.timing) return;
  const RawPlan& raw = *planning.stream.raw;
  const std::uint64_t count = workload.iterations;
  const FlowSchedule flow_schedule = raw.flow_schedule;
  const auto too_few = fmt::format("--iters (-n) of {} is too few", count);
  switch (workload.test.metric) {
    case Metric::rule_rate:
      if (count > distinct_rules(raw.headers))
        throw Error(
            fmt::format("--iters (-n) of {} is too many", count),
            fmt::format("only {} rules differ from these ports up", distinct_rules(raw.headers)));
      break;
    case Metric::burst_latency:
      if (count < flow_schedule.burst)
        throw Error(too_few, fmt::format("--reply_every is {}", flow_schedule.burst));
      refuse_if(workload.added_warm_up % flow_schedule.burst != 0,
                "--warm-up is not a multiple of --reply_every");
      [[fallthrough]];
    case Metric::latency:
    case Metric::bandwidth:
      if (const auto round = std::uint64_t{flow_schedule.flows} * flow_schedule.burst;
          count < round)
        throw Error(too_few, fmt::format("one turn on each of the --flows takes {} frames", round));
  }
}

}  // namespace

// clang-format off
Feature raw_flows_feature() {
  return {.title = "Flows and steering", .options = {
    {.name = "flows", .value = integer(&Options::flows, counts), .tools = framing,
     .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "Take turns on this many flows; flow i adds i to both ports (default 1)"},
    {.name = "flows_burst", .value = integer(&Options::flows_burst, counts), .tools = raw_bandwidth,
     .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "Consecutive frames on each flow (default 1)"},
    {.name = "reply_every", .value = integer(&Options::reply_every, counts), .tools = bursts,
     .elsewhere = Elsewhere::noted, .raw_scope = Scope::shared,
     .help = "Answer and time one frame in this many (default 1)"},
    {.name = "promiscuous", .value = flag(&Options::promiscuous), .tools = framing,
     .elsewhere = Elsewhere::noted,
     .help = "Also receive frames that no rule claims"},
    {.name = "sniffer", .value = flag(&Options::sniffer), .tools = raw_bandwidth,
     .help = "Also receive a copy of all that arrives on the port"},
    {.name = "raw_mcast", .value = flag(&Options::multicast), .tools = raw_bandwidth,
     .excludes = {{"bidirectional", "a group has no one address to answer from"},
                  {"mac_fwd", "a group has no one address to answer from"}},
     .help = "Send to, or join, the IPv4 multicast group that is the server's address"},
    {.name = "mac_fwd", .letter = 'v', .value = flag(&Options::forwards), .tools = raw_bandwidth,
     .help = "Send each frame back, swapping its MACs, and its addresses and ports if those are given"},
  }, .check = check_raw_flows, .plan = plan_raw_flows, .finish = finish_raw_flows};
}
// clang-format on

}  // namespace perftest
