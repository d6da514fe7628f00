#pragma once

#include <string>
#include <string_view>

#include "control/channel.h"
#include "control/listener.h"
#include "workload/plan.h"

namespace perftest {

// Listens on --bind_source_ip, or like upstream perftest on every address of the family.
class TcpListener final : public Listener {
 public:
  explicit TcpListener(const Control& control);

  [[nodiscard]] int descriptor() const override { return socket_.get(); }
  // Returns the bound port, which the system chooses if port 0 was requested.
  [[nodiscard]] std::uint16_t port() const;
  [[nodiscard]] std::optional<PendingClient> accept() override;
  [[nodiscard]] std::size_t room() const override { return 128; }

 private:
  Descriptor socket_;
};

// Returns --bind_source_ip, or else the wildcard address of the family.
[[nodiscard]] SocketAddress listening_address(const Control& control);

// What to do when nobody listens at the host. `other_cause` continues "it is likely".
[[nodiscard]] std::string refusal_advice(const Control& control, std::string_view other_cause);

// Keeps trying until the timeout, so the server may start late.
[[nodiscard]] Channel dial(const Control& control, const Stop& stop);

}  // namespace perftest
