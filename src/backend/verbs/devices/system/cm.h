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

// librdmacm, with waits that end at a stop or a deadline.

// It disconnects first.
struct CmRelease {
  void operator()(rdma_cm_id* id) const noexcept;
};
using CmId = std::unique_ptr<rdma_cm_id, CmRelease>;

// Already acknowledged, so it has no private data.
struct CmEvent {
  rdma_cm_event_type type;
  int status;
  rdma_cm_id* id;  // ours to destroy, if it is a request
  rdma_conn_param connection;
  rdma_ud_param datagram;

  // Such as "RDMA_CM_EVENT_REJECTED (status 8)".
  [[nodiscard]] std::string describe() const;
};

// The id is bound.
[[nodiscard]] CmRoute route_of(rdma_cm_id* id);

// It must outlive its ids.
class CmEvents {
 public:
  CmEvents();

  [[nodiscard]] int descriptor() const { return channel_->fd; }
  // Its events come here from now on.
  void adopt(rdma_cm_id* id) const;
  [[nodiscard]] std::optional<CmEvent> poll() const;
  // Nothing at the deadline. Throws at a stop.
  [[nodiscard]] std::optional<CmEvent> await(const Stop& stop, Deadline deadline) const;

  [[nodiscard]] CmId listen(rdma_port_space space, SocketAddress address, std::uint16_t port,
                            int backlog) const;
  // Finds the address and the route. Other ids of this channel must be quiet meanwhile.
  [[nodiscard]] CmId resolve(rdma_port_space space, std::optional<SocketAddress> source,
                             SocketAddress destination, std::optional<std::uint8_t> tos,
                             const Stop& stop, Instant deadline) const;
  // Those of this machine's addresses that belong to the device, and to the port if one is given.
  [[nodiscard]] std::vector<CmRoute> routes_from(const std::string& device,
                                                 std::optional<std::uint8_t> port, bool ipv6) const;

 private:
  [[nodiscard]] CmId create(rdma_port_space space) const;
  [[nodiscard]] std::vector<CmRoute> all_routes(bool ipv6) const;
  [[nodiscard]] Error no_route(const SocketAddress& destination, const std::string& failure) const;

  std::unique_ptr<rdma_event_channel, decltype(&rdma_destroy_event_channel)> channel_;
};

// False if nobody listens there, which Soft-iWARP says at once and others in an event.
[[nodiscard]] bool ask_to_connect(rdma_cm_id* id, rdma_conn_param& conn_param);

// Throws "cannot <action>" unless the call returned 0.
void check_cm(int result, const char* action);

}  // namespace perftest
