#pragma once

#include <cstdint>

#include "packet/bytes.h"
#include "packet/headers.h"

namespace perftest {

// The offsets of a received frame's layers. A truncated layer is left out. Length fields and
// checksums are ignored, since upstream perftest gets them wrong.
struct ParsedFrame {
  std::uint16_t type = 0;  // This is the EtherType after any VLAN tags.
  Network network = Network::none;
  Protocol protocol = Protocol::none;
  bool is_fragment = false;
  std::uint32_t network_at = 0;
  std::uint32_t transport_at = 0;
  std::uint32_t payload_at = 0;
};

// In IPv4, these bits are the flag for more fragments and the fragment's offset.
inline constexpr std::uint32_t fragment_field_at = 6;
inline constexpr std::uint16_t fragment_bits = 0x3fff;

// The frame must hold at least an Ethernet header.
[[nodiscard]] ParsedFrame parse_frame(ConstBytes frame);

// The highest layer whose source and destination `reflect` swaps.
enum class Reflection : std::uint8_t { macs, addresses, ports };

// Swaps source and destination, which leaves every checksum as it was.
void reflect(Bytes frame, Reflection depth);

}  // namespace perftest
