#pragma once

#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "control/channel.h"
#include "control/cm_route.h"

namespace perftest {

// Somebody who has connected to a server.
struct PendingClient {
  Channel channel;
  SocketAddress address;
  std::optional<CmRoute> route;  // if it came through rdma_cm
  std::string greeting;          // as much as has come
  Instant came_at = steady_now();
};

// Where clients come in: a TCP port, or one of rdma_cm.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;

  [[nodiscard]] virtual int descriptor() const = 0;
  // It never waits.
  [[nodiscard]] virtual std::optional<PendingClient> accept() = 0;
  // How many may be waiting to greet us.
  [[nodiscard]] virtual std::size_t room() const = 0;
};

// Clients wait here side by side until they have greeted us, so that a port scan, a probe or a
// silent connection holds nobody up. Those are shown out with no answer.
class PendingClients {
 public:
  // If there is a password, a client must send it before its greeting.
  explicit PendingClients(std::size_t room, std::string password = {})
      : room_(room), password_(std::move(password)) {}

  // If it is full, the one that has waited longest goes.
  void admit(PendingClient client);
  void add_to(std::vector<pollfd>& watched) const;
  // When `take` must be called, even if nothing is readable.
  [[nodiscard]] Deadline deadline() const;
  // The first that has greeted us.
  [[nodiscard]] std::optional<PendingClient> take();

 private:
  std::size_t room_;
  std::string password_;
  std::deque<PendingClient> clients_;
};

// Nothing at the deadline. Throws at a stop.
[[nodiscard]] std::optional<PendingClient> await_client(Listener& listener, const Stop& stop,
                                                        Deadline deadline,
                                                        const std::string& password = {});

}  // namespace perftest
