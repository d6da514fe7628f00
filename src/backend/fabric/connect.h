#pragma once

#include <vector>

#include "backend/fabric/endpoint_name.h"
#include "backend/fabric/endpoint_set.h"

namespace perftest {

// What it takes to join this side's endpoints to the peer's.
struct ConnectContext {
  EndpointSet* set;
  ControlProtocol* peer;
  const Control* control;
  const Stop* stop;

  // Polls until `is_done`, or throws `cannot_reach` at the timeout.
  void poll_until(const auto& is_done) const {
    const Instant deadline = steady_now() + control->timeout;
    while (!is_done()) {
      if (steady_now() > deadline) throw cannot_reach("no answer came within the timeout");
      stop->sleep_until(steady_now() + std::chrono::microseconds(100));
    }
  }

  [[nodiscard]] Error cannot_reach(const std::string& cause) const;

  // Gives the peer's names for ours, once they have been checked.
  [[nodiscard]] std::vector<QpAddress> exchange_names(std::span<const QpAddress> own) const;
};

// Each opens the endpoints, and joins endpoint i to the peer's endpoint i. `own` gets their names.
// This one is for MSG, and the other for RDM and DGRAM.
void connect_by_events(const ConnectContext& context, std::span<QpAddress> own);
void connect_by_address_vector(const ConnectContext& context, std::span<QpAddress> own);

// Sends one uncounted message each way on RDM endpoints. Providers connect on first use, which
// would otherwise be measured. On DGRAM it only proves a client's address, if a server asks for
// that.
void greet_peer(const ConnectContext& context);

}  // namespace perftest
