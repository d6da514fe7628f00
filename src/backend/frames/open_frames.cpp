#include "backend/frames/open_frames.h"

#include <fmt/format.h>

#include <optional>

#include "backend/frames/frame_loops.h"
#include "backend/frames/kernel_guard.h"
#include "backend/frames/mac_announcer.h"
#include "backend/frames/path/ports.h"
#include "backend/frames/path/routes.h"
#include "backend/verbs/setup/verbs_backend.h"
#include "util/text.h"

namespace perftest {
namespace {

// The kernel ignores a frame for another host's address, unless it is a router.
bool kernel_would_react(const Headers& own) {
  const char* forwarding = own.network == Network::ipv6 ? "/proc/sys/net/ipv6/conf/all/forwarding"
                                                        : "/proc/sys/net/ipv4/ip_forward";
  return (own.source.address && is_address_of_host(*own.source.address)) ||
         first_line_of(forwarding) == "1";
}

FrameMark mark_of(const RawPlan& raw) {
  if (raw.has_room_for_tags()) return FrameMark::tag;
  return raw.headers.protocol == Protocol::tcp ? FrameMark::tcp_header : FrameMark::none;
}

// Adds to the verbs set-up what a test's frames need of the host.
class FramesBackend final : public VerbsBackend {
 public:
  explicit FramesBackend(const DeviceSelector& selector) : VerbsBackend(selector, frame_loops) {}

  void claim(const Plan& plan) override {
    const StreamPlan& stream = plan.measured();
    const RawPlan& raw = *stream.raw;
    if (!stream.workload.test.moves_frames()) return;
    const Headers& own = raw.headers;
    const PortRange test_ports = raw.expected.test_ports;
    const auto busy = stream.role.receives ? first_busy_port(own, test_ports) : std::nullopt;
    const DeviceKind kind = device().identity().kind;
    // A program may be on the same port, or come to it. Only upstream perftest's frames lack a
    // mark.
    const bool is_peer_ours = stream.role.peer == PeerKind::perftest_ng;
    const bool needs_mark = busy || !own.has_ports();
    const FrameMark mark = needs_mark || is_peer_ours ? mark_of(raw) : FrameMark::none;
    const bool can_tell = !needs_mark || mark != FrameMark::none;
    if (busy && kind != DeviceKind::af_packet && (kind != DeviceKind::af_xdp || !can_tell))
      throw Error(fmt::format("a program on this host uses port {}", *busy),
                  "the test would take its traffic", "give other ports, or leave them out");

    PortClaim claim{.signature = signature_of(own, test_ports.count, mark),
                    .receives = stream.role.receives,
                    .times_arrivals = stream.workload.test.streams() || stream.workload.timestamps,
                    .reads_clock = stream.workload.timestamps,
                    .backlog_bytes = stream.role.receives ? stream.backlog_bytes() : 0};
    for (const StreamPlan& each : plan.streams) {
      claim.threads += each.workload.threads;
      if (each.role.receives)
        claim.backlog_bytes = std::max(claim.backlog_bytes, each.backlog_bytes());
    }
    outcome_ = device().raw()->claim(claim);
    if (const auto interface = ports().front().interface;
        interface && is_peer_ours && stream.role.receives && !stream.workload.bidirectional &&
        stream.workload.test.streams())
      announcer_ = announce_mac(*interface, own);

    if (kind != DeviceKind::af_packet || !stream.role.receives || !own.shows_network()) return;
    if (can_tell) guard_ = KernelGuard::raise(device().identity().name, claim.signature);
    if (!guard_ && kernel_would_react(own))
      unguarded_ = can_tell ? Unguarded::lacks_privilege : Unguarded::shares_ports;
  }

  // The verbs back end would probe with datagrams, between LIDs or GIDs.
  [[nodiscard]] Error diagnose(const Error& reason, const StreamPlan& /*plan*/,
                               const Setup& /*setup*/, ControlProtocol& /*peer*/) const override {
    return Error(reason.what(), {}, "check the link, the routes and any firewall on the path");
  }

  void add_conditions(const StreamPlan& plan, Conditions& conditions) const override {
    VerbsBackend::add_conditions(plan, conditions);
    if (unguarded_) conditions.unguarded = static_cast<double>(*unguarded_);
    if (outcome_.lacks_places) conditions.lacks_flow_places = 1;
    if (outcome_.has_unused_timestamps) conditions.has_unused_timestamps = 1;
    if (outcome_.xdp_mode) conditions.xdp_mode = name_in(xdp_mode_names, *outcome_.xdp_mode);
  }

 private:
  ClaimOutcome outcome_;
  std::optional<KernelGuard> guard_;
  std::optional<Unguarded> unguarded_;
  std::jthread announcer_;
};

}  // namespace

std::unique_ptr<Backend> open_frames(const DeviceSelector& selector) {
  if (!selector.test.raw) return nullptr;
  return std::make_unique<FramesBackend>(selector);
}

}  // namespace perftest
