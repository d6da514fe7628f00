#pragma once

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

// What a protocol works with, beside its channel.
struct ControlContext {
  Side side = Side::client;
  Duration timeout{};
  Stop* stop = nullptr;
  ProgressSet* progress_set = nullptr;
};

// What each side says at a run's end.
struct Closing {
  std::optional<Conditions> conditions;
  std::optional<std::string> failure;  // Of the verdict, unless it only missed a limit of its own.
};

// The steps of a run, in order. A protocol decides what each of them puts on the wire.
class ControlProtocol {
 public:
  ControlProtocol() = default;
  ControlProtocol(const ControlProtocol&) = delete;
  ControlProtocol& operator=(const ControlProtocol&) = delete;
  virtual ~ControlProtocol() = default;

  // This end's IP address on the control connection.
  [[nodiscard]] virtual std::optional<SocketAddress> local_address() const { return std::nullopt; }
  // Before `exchange_hellos`, for a server that runs what it is asked to. Only our own peer says.
  [[nodiscard]] virtual std::optional<std::string> tool_wanted() { return std::nullopt; }
  [[nodiscard]] virtual PeerInfo exchange_hellos(const PeerInfo& own) = 0;
  // perftest tells only now whether it reorders, so `theirs` may change.
  virtual void agree(const Plan& plan, Offer& theirs) = 0;
  // With -R, before and after the QPs are joined.
  virtual void synchronise() = 0;
  [[nodiscard]] virtual std::vector<QpAddress> exchange_addresses(
      std::span<const QpAddress> own) = 0;
  // Gives the peer's QP addresses again, if they may have changed.
  virtual std::vector<QpAddress> connected() = 0;

  // Only our own peer takes part in a probe. The second gives nothing if none came in that time.
  virtual void send_probe(const AddressProbe& /*probe*/) {}
  [[nodiscard]] virtual std::optional<AddressProbe> await_probe(Duration /*wait*/) {
    return std::nullopt;
  }

  // These three repeat for each round. `ready` returns the moment to start at.
  [[nodiscard]] virtual Instant ready(Step step) = 0;
  virtual void done_sending(const std::vector<std::uint64_t>& by_thread) = 0;
  // After a stop it gives what it can get, and does not throw.
  [[nodiscard]] virtual SideCounts exchange_counts(Step step, const SideCounts& own) = 0;

  // For --run_infinitely, in place of those. A passive side waits here for the stop.
  virtual void end_endless_run(const SideCounts& own) = 0;
  // Gives as much of the peer's as it tells.
  virtual Closing close(const Closing& own) = 0;
  // The same, at the good end of an endless run.
  [[nodiscard]] virtual Closing close_after_stop(const Closing& /*own*/) { return {}; }
  // At any point: tells the peer why, if it can be told.
  virtual void abort(const Error& reason) = 0;
  // After a stop. It waits a little, and only our own peer answers.
  [[nodiscard]] virtual std::optional<PathProbeReport> exchange_probe_reports(
      const PathProbeReport& /*own*/) {
    return std::nullopt;
  }
  // If the peer has gone or fallen silent with no word of why, that is the better reason.
  [[nodiscard]] virtual std::optional<Error> absence() const { return std::nullopt; }

  // For the watchdog's thread. It calls `poll_peer` when `watched` is readable and several times a
  // second; that raises the stop if the peer has gone.
  [[nodiscard]] virtual int watched() const = 0;
  virtual void poll_peer() = 0;
};

// The first bytes each way, which tell whether the peer is perftest or us.
inline constexpr std::size_t greeting_bytes = 16;
[[nodiscard]] bool is_greeting(std::string_view bytes);
[[nodiscard]] std::unique_ptr<ControlProtocol> greet_server(Channel channel,
                                                            const ControlContext& control_context);
[[nodiscard]] std::unique_ptr<ControlProtocol> answer_client(Channel channel,
                                                             const std::string& greeting,
                                                             const ControlContext& control_context);
// Tells a client why not, if it is ours. It never waits.
void turn_away(const Channel& channel, const std::string& greeting, const Error& reason);

[[nodiscard]] std::unique_ptr<ControlProtocol> native_protocol(
    Channel channel, const ControlContext& control_context);
[[nodiscard]] std::unique_ptr<ControlProtocol> upstream_protocol(
    Channel channel, const ControlContext& control_context, const std::string& peer_version);

// For the raw Ethernet tools and --connectionless, which have no control connection.
[[nodiscard]] std::unique_ptr<ControlProtocol> no_control_protocol();

// For what the peer sent and should not have.
[[nodiscard]] Error bad_message(const std::string& cause);
// Throws for values that no machine has.
void check_offer(const Offer& offer);

}  // namespace perftest
