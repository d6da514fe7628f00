#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "packet/address.h"
#include "packet/tag.h"

namespace perftest {

// A frame's size counts the FCS, which the port adds.
inline constexpr std::uint32_t fcs_bytes = 4;
inline constexpr std::uint32_t smallest_frame_bytes = 64;
inline constexpr std::uint32_t standard_frame_bytes = 1518;
inline constexpr std::uint32_t largest_frame_bytes = 9600;

// A frame also takes the line's time for its preamble, and for the gap after it.
inline constexpr std::uint32_t preamble_and_gap_bytes = 20;

inline constexpr std::uint32_t ethernet_header_bytes = 14;
inline constexpr std::uint32_t vlan_bytes = 4;
inline constexpr std::uint32_t type_at = 12;  // A VLAN tag goes here, and pushes the type back.

inline constexpr std::uint16_t ipv4_type = 0x0800;
inline constexpr std::uint16_t ipv6_type = 0x86dd;
inline constexpr std::uint16_t vlan_type = 0x8100;
inline constexpr std::uint16_t service_vlan_type = 0x88a8;
// An EtherType field up to this value is an 802.3 length.
inline constexpr std::uint16_t longest_length = 1500;

enum class Network : std::uint8_t { none, ipv4, ipv6 };
// The values are IP protocol numbers.
enum class Protocol : std::uint8_t { none = 0, tcp = 6, udp = 17 };

[[nodiscard]] constexpr std::uint32_t header_bytes(Network network) {
  if (network == Network::none) return 0;
  return network == Network::ipv4 ? 20 : 40;
}
[[nodiscard]] constexpr std::uint32_t header_bytes(Protocol protocol) {
  if (protocol == Protocol::none) return 0;
  return protocol == Protocol::udp ? 8 : 20;
}
[[nodiscard]] constexpr std::uint32_t address_bytes(Network network) {
  return network == Network::ipv6 ? 16 : 4;
}
// Returns the source address's offset in the IP header. The destination address follows it.
[[nodiscard]] constexpr std::uint32_t source_address_at(Network network) {
  return network == Network::ipv6 ? 8 : 12;
}

// One end of the flows. Flow i has `port` + i.
struct L4Address {
  Mac mac;
  std::optional<IpAddress> address;  // An absent address is sent as zeros.
  std::uint16_t port = 0;
};

struct PortRange {
  std::uint32_t first = 0;
  std::uint32_t count = 0;

  [[nodiscard]] bool contains(std::uint32_t port) const { return port - first < count; }
  [[nodiscard]] std::uint32_t last() const { return first + count - 1; }
  friend bool operator==(PortRange, PortRange) = default;
};

struct Vlan {
  // This value makes successive frames cycle through priorities 1, 2, ... 7, 0.
  static constexpr std::uint8_t every_priority = 8;

  std::uint16_t id = 1;
  std::uint8_t priority = 1;
};

// The headers of the frames that one side sends.
struct Headers {
  L4Address source;
  L4Address destination;
  std::optional<Vlan> vlan;
  std::optional<std::uint16_t> ethertype;  // This overrides the type that the headers imply.
  Network network = Network::none;
  Protocol protocol = Protocol::none;
  std::optional<std::uint8_t> tos;
  std::optional<std::uint32_t> flow_label;
  std::uint8_t hop_limit = 64;

  [[nodiscard]] std::uint32_t network_at() const {
    return ethernet_header_bytes + (vlan ? vlan_bytes : 0);
  }
  [[nodiscard]] std::uint32_t transport_at() const { return network_at() + header_bytes(network); }
  [[nodiscard]] std::uint32_t payload_at() const { return transport_at() + header_bytes(protocol); }

  [[nodiscard]] std::uint32_t least_tagged_size() const {
    return std::max(smallest_frame_bytes, payload_at() + Tag::bytes + fcs_bytes);
  }

  [[nodiscard]] bool has_ports() const { return protocol != Protocol::none; }
  [[nodiscard]] std::uint16_t network_type() const {
    return network == Network::ipv6 ? ipv6_type : ipv4_type;
  }
  // Returns true if the EtherType announces the IP header, so that a receiver will parse it.
  [[nodiscard]] bool shows_network() const {
    return network != Network::none && ethertype.value_or(network_type()) == network_type();
  }
};

}  // namespace perftest
