#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "packet/address.h"

namespace perftest {

// What a raw Ethernet server tells its client before either has chosen an address.
struct FrameOffer {
  std::vector<IpAddress> addresses;  // The best comes first.
  bool names_device = false;         // Otherwise it follows the route to the client.
};

// One side's addresses on the data path, as it tells them to the other.
struct FrameEnd {
  Mac mac;
  IpAddress address;
  std::uint16_t port = 0;
  bool is_hosts_address = false;  // Otherwise no router or neighbour table knows of it.
  std::optional<std::uint16_t> vlan_id;
  std::uint32_t mtu_bytes = 0;
  // The host's other interfaces may also answer ARP for the address.
  std::vector<Mac> other_macs;
};

// The addresses that the two sides have settled over the control connection.
struct FramePath {
  FrameEnd own;
  FrameEnd peer;
  Mac next_hop;
};

}  // namespace perftest
