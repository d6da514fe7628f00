#pragma once

#include <boost/core/noncopyable.hpp>
#include <memory>
#include <optional>
#include <span>

#include "backend/verbs/devices/device.h"
#include "control/control_protocol.h"
#include "util/stop.h"
#include "workload/stream_plan.h"

namespace perftest {

// Carries a secret from the server to the address that its client has claimed.
class ProbeTransport : boost::noncopyable {
 public:
  static constexpr unsigned secret_bits = 48;

  virtual ~ProbeTransport() = default;

  // The server calls this for each attempt, with the number that the client's `qp_number` gave.
  virtual void send_secret(std::uint32_t qp_number, std::uint32_t attempt,
                           std::uint64_t secret) = 0;
  [[nodiscard]] virtual std::uint32_t qp_number() const = 0;
  [[nodiscard]] virtual std::optional<std::uint64_t> take_secret() = 0;
  // What the user should check if no secret arrives.
  [[nodiscard]] virtual const char* advice() const = 0;
};

// It uses a UD QP of its own. `remote` must outlive it.
[[nodiscard]] std::unique_ptr<ProbeTransport> datagram_transport(Device& device, const Path& path,
                                                                 std::span<const QpAddress> remote);

// Both ends call this. The server throws unless the client repeats a secret that was sent to its
// address.
void probe_client(ProbeTransport& transport, Side side, Duration timeout, ControlProtocol& peer,
                  const Stop& stop);

}  // namespace perftest
