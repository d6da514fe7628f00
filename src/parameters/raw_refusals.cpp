#include "parameters/raw_refusals.h"

#include <fmt/format.h>

#include <cstdint>

#include "base/error.h"
#include "ethernet/rule.h"
#include "parameters/defaults.h"
#include "parameters/refusals.h"

namespace perftest {
namespace {

void refuse_impossible_roles(const Request& request) {
  if (!request.loopback) {
    refuse_if(!request.role, "neither --server nor --client is given",
              "give one, or run both ends here with -d soft0 --loopback");
    refuse_if(request.device == defaults::soft_device, "soft0 carries frames only with --loopback",
              "add --loopback in place of the role, or name an interface with -d");
    return;
  }
  refuse_if(request.device != defaults::soft_device && request.device != "lo",
            "--loopback needs a device that frames come back on",
            "add -d soft0, which makes a private veth pair");
  refuse_if(request.role && request.test.moves_frames(),
            "--loopback runs both ends here, so it takes neither --server nor --client");
  refuse_if(request.forwards, "--mac_fwd cannot run with --loopback", "run the two ends apart");
}

void refuse_impossible_flows(const Request& request) {
  const bool both_ways = request.bidirectional || request.forwards;
  const bool many = request.flows > 1;
  refuse_if(request.multicast && both_ways,
            "--raw_mcast cannot run with --bidirectional (-b) or --mac_fwd");
  refuse_if(many && both_ways, "--flows cannot run with --bidirectional (-b) or --mac_fwd");
  refuse_if(many && !request.test.moves_frames(), "--flows is not for raw_ethernet_fs_rate",
            "--iters (-n) gives the number of rules");
  refuse_if(!many && request.flows_burst > 1, "--flows_burst needs --flows");
}

void refuse_impossible_pace(const Request& request) {
  const bool bursts = request.test.metric == Metric::burst_latency;
  refuse_if(request.limiter == Limiter::hardware, "--rate_limit_type HW is only for InfiniBand",
            "use SW, or PP on an adapter that paces packets");
  refuse_if(request.limiter && !request.rate_limit, "--rate_limit_type needs --rate_limit");
  refuse_if(request.burst_size > 0 && !request.rate_limit && !bursts,
            "--burst_size needs --rate_limit");
  refuse_if(request.typical_bytes > 0 && request.limiter != Limiter::packet_pacing,
            "--typical_pkt_size needs --rate_limit_type PP");
  if (request.limiter == Limiter::packet_pacing || !request.rate_limit) return;
  refuse_if(request.events, "--events (-e) cannot run with the software rate limiter");
  refuse_if(request.forwards, "--mac_fwd cannot run with the software rate limiter",
            "limit the sender instead");
}

}  // namespace

void refuse_raw_contradictions(const Request& request) {
  refuse_impossible_roles(request);
  refuse_impossible_flows(request);
  refuse_impossible_pace(request);
  if (const auto& mtu = request.mtu_bytes;
      mtu && (*mtu < smallest_frame_bytes || *mtu > largest_frame_bytes))
    throw Error(
        fmt::format("--mtu (-m) cannot be {}", *mtu),
        fmt::format("a frame has {} to {} bytes", smallest_frame_bytes, largest_frame_bytes));
}

void refuse_raw_counts(const Workload& workload, const RawPlan& raw) {
  if (workload.timing) return;
  const std::uint64_t count = workload.iterations;
  const Rotation rotation = raw.rotation;
  const auto too_few = fmt::format("--iters (-n) of {} is too few", count);
  switch (workload.test.metric) {
    case Metric::rule_rate:
      if (count > distinct_rules(raw.headers))
        throw Error(
            fmt::format("--iters (-n) of {} is too many", count),
            fmt::format("only {} rules differ from these ports up", distinct_rules(raw.headers)));
      break;
    case Metric::burst_latency:
      if (count < rotation.burst)
        throw Error(too_few, fmt::format("--reply_every is {}", rotation.burst));
      refuse_if(workload.added_warm_up % rotation.burst != 0,
                "--warm-up is not a multiple of --reply_every");
      if (count < rotation.flows)
        throw Error(too_few, fmt::format("there are {} flows", rotation.flows));
      break;
    case Metric::latency:
    case Metric::bandwidth:
      if (const auto round = std::uint64_t{rotation.flows} * rotation.burst; count < round)
        throw Error(too_few, fmt::format("one turn on each of the --flows takes {} frames", round));
  }
}

}  // namespace perftest
