#pragma once

#include <cstdint>

#include "packet/bytes.h"
#include "packet/headers.h"

namespace perftest {

// Where the layers of a received frame are. One that is cut short is left out. No length field and
// no checksum is believed, since perftest gets them wrong.
struct ParsedFrame {
  std::uint16_t type = 0;  // after any VLAN tags
  Network network = Network::none;
  Protocol protocol = Protocol::none;
  std::uint32_t network_at = 0;
  std::uint32_t transport_at = 0;
  std::uint32_t payload_at = 0;
};

// The frame has at least an Ethernet header.
[[nodiscard]] ParsedFrame parse_frame(ConstBytes frame);

// How far up a frame is turned round.
enum class Reflection : std::uint8_t { macs, addresses, ports };

// Swaps source and destination, which leaves every checksum as it was.
void reflect(Bytes frame, Reflection depth);

}  // namespace perftest
