#include "backend/verbs/setup/diagnosis.h"

#include <fmt/format.h>

#include "backend/verbs/setup/path_probe.h"

namespace perftest {
namespace {

struct BothWays {
  PathProbeReport inward;
  PathProbeReport outward;
};

// The test's own QPs are stuck or broken by now, so datagrams try the path.
std::optional<BothWays> probe_path(const StreamPlan& plan, const Setup& setup, Device& device,
                                   ControlProtocol& peer) {
  if (plan.role.peer != PeerKind::perftest_ng || setup.is_iwarp || plan.workload.multicast ||
      !plan.workload.has_one_path())
    return std::nullopt;
  try {
    PathProbe path_probe(device, plan.path);
    const auto theirs = peer.exchange_probe_reports({.qp_number = path_probe.qp_number()});
    if (!theirs) return std::nullopt;
    const PathProbeReport inward = path_probe.probe_path(setup.remote.front(), theirs->qp_number);
    if (const auto outward = peer.exchange_probe_reports(inward)) return BothWays{inward, *outward};
  } catch (const Error&) {
    return std::nullopt;  // The original error is the one to report.
  }
  return std::nullopt;
}

std::string address_text(const QpAddress& qp_address) {
  return qp_address.gid ? "GID " + show_gid(*qp_address.gid)
                        : fmt::format("LID {}", qp_address.lid);
}

}  // namespace

Error diagnose_path(const Error& reason, const StreamPlan& plan, const Setup& setup, Device& device,
                    ControlProtocol& peer) {
  const auto probed = probe_path(plan, setup, device, peer);
  // A peer's death may reach the queue pair before the control connection.
  if (const auto absence = peer.absence()) return *absence;

  if (!plan.workload.has_one_path()) return reason;
  const std::uint32_t mtu = plan.path.mtu_bytes;
  const std::string what =
      fmt::format("{}; the path is from {} to {}, with an MTU of {}", reason.what(),
                  address_text(setup.local.front()), address_text(setup.remote.front()), mtu);
  if (!probed) return Error(what, {}, reason.fix());
  const auto& [inward, outward] = *probed;
  if (inward.small == 0 || outward.small == 0) {
    const char* way = inward.small > 0 ? "from here" : "to here";
    return Error(what,
                 fmt::format("not even small messages get through {}",
                             inward.small + outward.small == 0 ? "either way" : way),
                 setup.is_ethernet ? "check the cables, the routes and VLANs, any firewall on UDP "
                                     "port 4791, and the GIDs (-x)"
                                   : "check the cables, the GIDs (-x), and that both sides are in "
                                     "one partition (--pkey_index) or security group");
  }
  if (inward.large == 0 || outward.large == 0)
    return Error(what, fmt::format("small messages get through, and those of {} bytes do not", mtu),
                 "a hop has a smaller MTU: raise that, or lower ours with -m");
  return Error(what, "small and large messages get through now",
               "look for loss or congestion that comes and goes, or for a peer that was stopped");
}

}  // namespace perftest
