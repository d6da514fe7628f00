#include "parameters/raw_refusals.h"

#include <fmt/format.h>

#include <cstdint>

#include "packet/rule.h"
#include "parameters/defaults.h"
#include "parameters/refusals.h"
#include "util/error.h"

namespace perftest {
namespace {

void refuse_impossible_roles(const Options& options) {
  if (!options.loopback) {
    refuse_if(!options.role, "neither --server nor --client is given",
              "give one, or run both ends here with -d soft0 --loopback");
    refuse_if(options.device == defaults::soft_device, "soft0 carries frames only with --loopback",
              "add --loopback in place of the role, or name an interface with -d");
    return;
  }
  refuse_if(
      options.device != defaults::soft_device && options.device != "lo" && !options.peer_device,
      "--loopback needs a device that frames come back on",
      "add -d soft0, which makes a private veth pair, or --peer-dev");
  refuse_if(options.reversed, "--reversed cannot run with --loopback in a raw Ethernet tool");
  refuse_if(options.role && options.test.moves_frames(),
            "--loopback runs both ends here, so it takes neither --server nor --client");
  refuse_if(options.forwards, "--mac_fwd cannot run with --loopback", "run the two ends apart");
}

void refuse_impossible_flows(const Options& options) {
  const bool both_ways = options.bidirectional || options.forwards;
  const bool many = options.flows > 1;
  refuse_if(options.multicast && both_ways,
            "--raw_mcast cannot run with --bidirectional (-b) or --mac_fwd");
  refuse_if(many && !options.test.moves_frames(), "--flows is not for raw_ethernet_fs_rate",
            "--iters (-n) gives the number of rules");
  refuse_if(!many && options.flows_burst > 1, "--flows_burst needs --flows");
}

}  // namespace

void refuse_raw_contradictions(const Options& options) {
  refuse_impossible_roles(options);
  refuse_impossible_flows(options);

  if (const auto& mtu = options.mtu_bytes;
      mtu && (*mtu < smallest_frame_bytes || *mtu > largest_frame_bytes))
    throw Error(
        fmt::format("--mtu (-m) cannot be {}", *mtu),
        fmt::format("a frame has {} to {} bytes", smallest_frame_bytes, largest_frame_bytes));
}

void refuse_raw_counts(const Workload& workload, const RawPlan& raw) {
  if (workload.timing) return;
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

}  // namespace perftest
