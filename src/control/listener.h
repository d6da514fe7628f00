#pragma once

#include <boost/core/noncopyable.hpp>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "control/channel.h"
#include "control/cm_route.h"

namespace perftest {

// A client that has connected, but whose test has not started.
struct PendingClient {
  Channel channel;
  SocketAddress address;
  std::optional<CmRoute> route;  // It is set if the client came through rdma_cm.
  std::string greeting;          // This holds the bytes received so far.
  Instant came_at = steady_now();
};

// Accepts clients on a TCP port or an rdma_cm port.
class Listener : boost::noncopyable {
 public:
  virtual ~Listener() = default;

  [[nodiscard]] virtual int descriptor() const = 0;
  // It never waits.
  [[nodiscard]] virtual std::optional<PendingClient> accept() = 0;
  // Returns how many clients may be waiting to send their greeting.
  [[nodiscard]] virtual std::size_t room() const = 0;
};

// Holds clients until their greeting arrives, so that a port scan or a silent connection blocks
// nobody. Such connections are closed with no answer.
class PendingClients {
 public:
  // If there is a password, a client must send it before its greeting.
  explicit PendingClients(std::size_t room, std::string password = {})
      : room_(room), password_(std::move(password)) {}

  // If the queue is full, the client that has waited longest is dropped.
  void admit(PendingClient client);
  void add_to(std::vector<pollfd>& watched) const;
  // Returns when `take` must next be called, even if nothing is readable.
  [[nodiscard]] Deadline deadline() const;
  // Returns the first client whose greeting is complete.
  [[nodiscard]] std::optional<PendingClient> take();

 private:
  std::size_t room_;
  std::string password_;
  std::deque<PendingClient> clients_;
};

// Returns nothing at the deadline, and throws if the run is stopped.
[[nodiscard]] std::optional<PendingClient> await_client(Listener& listener, const Stop& stop,
                                                        Deadline deadline,
                                                        const std::string& password = {});

}  // namespace perftest
