#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "host/socket_address.h"
#include "packet/address.h"
#include "util/stop.h"

// The kernel's address, route and neighbour tables.
namespace perftest {

struct InterfaceAddress {
  int interface = 0;  // This is its index.
  IpAddress address;
  std::uint32_t prefix_bits = 0;

  [[nodiscard]] bool is_on_subnet(const IpAddress& other) const;
};

struct Route {
  int interface = 0;
  std::optional<IpAddress> gateway;
  bool is_local = false;
};

// A mapped IPv4 address is given as IPv4.
[[nodiscard]] IpAddress ip_of(const SocketAddress& address);
[[nodiscard]] std::vector<InterfaceAddress> host_addresses();
[[nodiscard]] bool is_address_of_host(const IpAddress& address);

// Nothing unless there is a unicast or local route. An interface of 0 means any.
[[nodiscard]] std::optional<Route> route_to(const IpAddress& destination, int interface = 0,
                                            const std::optional<IpAddress>& source = {});

// Has the kernel look for the neighbour if it does not know it, and waits for up to `longest`.
[[nodiscard]] std::optional<Mac> neighbour_mac(const IpAddress& neighbour, int interface,
                                               Duration longest, const Stop& stop);

}  // namespace perftest
