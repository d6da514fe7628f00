#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "packet/headers.h"

namespace perftest {

// A big-endian field of 1, 2 or 4 bytes must lie within a range.
struct FieldTest {
  // The offset counts from the destination MAC, or from after the EtherType and any VLAN tag.
  enum class Layer : std::uint8_t { link, network };

  Layer layer = Layer::network;
  std::uint32_t offset = 0;
  std::uint32_t bytes = 0;
  std::uint32_t least = 0;
  std::uint32_t most = 0;
};

// Tells the frames that a test receives from all the host's other traffic. The filters that run in
// the kernel are built from it.
struct FrameSignature {
  std::vector<FieldTest> tests;
  std::optional<std::uint32_t> port_at;  // This is the destination port's offset in its layer.
  PortRange ports;                       // Without ports, this has the one port 0.
};

// What shows, beyond its addresses and ports, that a frame is from one of our tools.
enum class FrameMark : std::uint8_t { none, tag, tcp_header };

// `own` are the headers that this side sends on its first flow.
[[nodiscard]] FrameSignature signature_of(const Headers& own, std::uint32_t flows, FrameMark mark);

}  // namespace perftest
