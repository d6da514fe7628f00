#pragma once

#include <rdma/rdma_cma.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "control/cm_route.h"
#include "host/socket_address.h"
#include "util/stop.h"

namespace perftest {

// Wrappers for librdmacm whose waits end at a stop or a deadline.

// Disconnects an ID, and then destroys it.
struct CmRelease {
  void operator()(rdma_cm_id* id) const noexcept;
};
using CmId = std::unique_ptr<rdma_cm_id, CmRelease>;

// A copy of an event. The original was acknowledged, so its private data is gone.
struct CmEvent {
  rdma_cm_event_type type;
  int status;
  rdma_cm_id* id;  // For a connect request, the receiver must destroy this ID.
  rdma_conn_param connection;
  rdma_ud_param datagram;

  // Returns text such as "RDMA_CM_EVENT_REJECTED (status 8)".
  [[nodiscard]] std::string describe() const;
};

// The ID must be bound to a device.
[[nodiscard]] CmRoute route_of(rdma_cm_id* id);

// An rdma_cm event channel. It must outlive its IDs.
class CmEvents {
 public:
  CmEvents();

  [[nodiscard]] int descriptor() const { return channel_->fd; }
  // Migrates the ID to this channel.
  void adopt(rdma_cm_id* id) const;
  [[nodiscard]] std::optional<CmEvent> poll() const;
  // Returns nothing at the deadline, and throws if the run is stopped.
  [[nodiscard]] std::optional<CmEvent> await(const Stop& stop, Deadline deadline) const;

  [[nodiscard]] CmId listen(rdma_port_space space, SocketAddress address, std::uint16_t port,
                            int backlog) const;
  // Resolves the address and the route. No other ID on this channel may raise events meanwhile.
  [[nodiscard]] CmId resolve(rdma_port_space space, std::optional<SocketAddress> source,
                             SocketAddress destination, std::optional<std::uint8_t> tos,
                             const Stop& stop, Instant deadline) const;
  // Lists the local addresses that belong to the device, and to the port if one is given.
  [[nodiscard]] std::vector<CmRoute> routes_from(const std::string& device,
                                                 std::optional<std::uint8_t> port, bool ipv6) const;

 private:
  [[nodiscard]] CmId create(rdma_port_space space) const;
  [[nodiscard]] std::vector<CmRoute> all_routes(bool ipv6) const;
  [[nodiscard]] Error no_route(const SocketAddress& destination, const std::string& failure) const;

  std::unique_ptr<rdma_event_channel, decltype(&rdma_destroy_event_channel)> channel_;
};

// Returns false if nobody listens. Soft-iWARP reports that at once, and other devices in an event.
[[nodiscard]] bool ask_to_connect(rdma_cm_id* id, rdma_conn_param& conn_param);

// Throws "cannot <action>" unless the call returned 0.
void check_cm(int result, const char* action);

}  // namespace perftest
