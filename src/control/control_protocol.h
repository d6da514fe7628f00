#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "control/channel.h"
#include "host/conditions.h"
#include "host/machine.h"
#include "result/measurement.h"
#include "util/progress.h"
#include "workload/offer.h"
#include "workload/plan.h"
#include "workload/qp_address.h"

namespace perftest {

struct PeerInfo {
  Offer offer;
  Facts machine;
};

// What a control protocol needs besides its channel.
struct ControlContext {
  Side side = Side::client;
  Duration timeout{};
  Stop* stop = nullptr;
  ProgressSet* progress_set = nullptr;
};

// What each side says at a run's end.
struct Closing {
  std::optional<Conditions> conditions;
  // This is the verdict's failure, unless the run only missed one of this side's own limits.
  std::optional<std::string> failure;
};

// The steps of a run, in order. A protocol decides what each of them puts on the wire.
class ControlProtocol : boost::noncopyable {
 public:
  virtual ~ControlProtocol() = default;

  // This end's IP address on the control connection.
  [[nodiscard]] virtual std::optional<SocketAddress> local_address() const { return std::nullopt; }
  [[nodiscard]] virtual std::optional<SocketAddress> remote_address() const { return std::nullopt; }
  // Returns the tool that a perftest-ng client asks for. Call it before `exchange_hellos`.
  [[nodiscard]] virtual std::optional<std::string> tool_wanted() { return std::nullopt; }
  [[nodiscard]] virtual PeerInfo exchange_hellos(const PeerInfo& own) = 0;
  // Upstream perftest says only at this step whether it reorders, so `theirs` may change.
  virtual void agree(const Plan& plan, Offer& theirs) = 0;
  // With -R, this is a barrier before and after the QPs are connected.
  virtual void synchronise() = 0;
  [[nodiscard]] virtual std::vector<QpAddress> exchange_addresses(
      std::span<const QpAddress> own) = 0;
  // Gives the peer's QP addresses again, if they may have changed.
  virtual std::vector<QpAddress> connected() = 0;

  // Raw Ethernet tests between perftest-ng peers use the next three. They exchange hellos twice,
  // and their addresses in between. `agree_on_trial` gives the choice of the side that drives the
  // test.
  virtual void send_frame_end(const FrameEnd& /*own*/) {}
  [[nodiscard]] virtual FrameEnd await_frame_end() { return {}; }
  [[nodiscard]] virtual std::optional<Trial> agree_on_trial(const std::optional<Trial>& own) {
    return own;
  }

  // Only a perftest-ng peer takes part in a probe. `await_probe` returns nothing on timeout.
  virtual void send_probe(const AddressProbe& /*probe*/) {}
  [[nodiscard]] virtual std::optional<AddressProbe> await_probe(Duration /*wait*/) {
    return std::nullopt;
  }

  // Each round calls `ready`, `done_sending` and `exchange_counts`. `ready` returns the start time.
  [[nodiscard]] virtual Instant ready(Step step) = 0;
  virtual void done_sending(const std::vector<std::uint64_t>& by_thread) = 0;
  // After a stop, this returns whatever counts it can get and does not throw.
  [[nodiscard]] virtual SideCounts exchange_counts(Step step, const SideCounts& own) = 0;

  // Replaces the per-round steps under --run_infinitely. A passive side waits here for the stop.
  virtual void end_endless_run(const SideCounts& own) = 0;
  // Ends the run, and returns whatever the peer reports of its conditions and its verdict.
  virtual Closing close(const Closing& own) = 0;
  // Replaces `close` when an endless run is stopped normally.
  [[nodiscard]] virtual Closing close_after_stop(const Closing& /*own*/) { return {}; }
  // Tells the peer why the run ends, if the protocol can. It may be called at any step.
  virtual void abort(const Error& reason) = 0;
  // Exchanges path-probe results after a failure. It waits briefly, and returns nothing if the peer
  // is upstream perftest.
  [[nodiscard]] virtual std::optional<PathProbeReport> exchange_probe_reports(
      const PathProbeReport& /*own*/) {
    return std::nullopt;
  }
  // Returns an error if the peer vanished or fell silent without a reason. That explains a failure
  // better than the local error.
  [[nodiscard]] virtual std::optional<Error> absence() const { return std::nullopt; }

  // The watchdog polls this descriptor. It calls `poll_peer` when it is readable and several times
  // a second, which raises the stop if the peer has gone.
  [[nodiscard]] virtual int watched() const = 0;
  virtual void poll_peer() = 0;
};

// The first bytes in each direction tell upstream perftest from perftest-ng.
inline constexpr std::size_t greeting_bytes = 16;
[[nodiscard]] bool is_greeting(std::string_view bytes);
[[nodiscard]] std::unique_ptr<ControlProtocol> greet_server(Channel channel,
                                                            const ControlContext& control_context);
[[nodiscard]] std::unique_ptr<ControlProtocol> answer_client(Channel channel,
                                                             const std::string& greeting,
                                                             const ControlContext& control_context);
// Tells a perftest-ng client why it is refused. It never waits.
void turn_away(const Channel& channel, const std::string& greeting, const Error& reason);

[[nodiscard]] std::unique_ptr<ControlProtocol> native_protocol(
    Channel channel, const ControlContext& control_context);
[[nodiscard]] std::unique_ptr<ControlProtocol> upstream_protocol(
    Channel channel, const ControlContext& control_context, const std::string& peer_version);

// With --client, --server or --connectionless, there is no control connection.
[[nodiscard]] std::unique_ptr<ControlProtocol> no_control_protocol();

// Makes the error for a malformed or unexpected message from the peer.
[[nodiscard]] Error bad_message(const std::string& cause);
// Throws for values that no machine has.
void check_offer(const Offer& offer);

}  // namespace perftest
