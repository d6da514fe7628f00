#pragma once

#include <string>
#include <string_view>

#include "control/channel.h"
#include "control/listener.h"
#include "workload/plan.h"

namespace perftest {

// On every address of the family, as perftest listens, or on --bind_source_ip.
class TcpListener final : public Listener {
 public:
  explicit TcpListener(const Control& control);

  [[nodiscard]] int descriptor() const override { return socket_.get(); }
  // The one that the system chose, if it was asked for port 0.
  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] std::optional<PendingClient> accept() override;
  [[nodiscard]] std::size_t room() const override { return 128; }

 private:
  Descriptor socket_;
};

// Every address of the family, or --bind_source_ip.
[[nodiscard]] SocketAddress listening_address(const Control& control);

// What to do when nobody listens at the host. `other_cause` continues "it is likely".
[[nodiscard]] std::string refusal_advice(const Control& control, std::string_view other_cause);

// Keeps trying until the timeout, so the server may start late.
[[nodiscard]] Channel dial(const Control& control, const Stop& stop);

}  // namespace perftest
