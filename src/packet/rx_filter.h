#pragma once

#include <cstdint>
#include <optional>

#include "packet/parsed_frame.h"
#include "packet/tag.h"

namespace perftest {

// Describes which of the frames that pass the steering rules count as the peer's.
struct RxFilter {
  Headers own;  // These are the headers that this side sends, or would send.
  std::uint32_t flows = 1;
  PortRange test_ports;  // These are this side's ports in all the threads and streams of the test.
  std::uint32_t smallest_size = smallest_frame_bytes;  // Both sizes include the FCS.
  std::uint32_t largest_size = smallest_frame_bytes;
  // One side has a VLAN tag and the other has none, so a router adds this to each frame's size.
  std::int32_t retagging_bytes = 0;
  bool same_kind_only = false;  // If set, an untagged frame must have our own type and protocol.
  bool anybodys = false;        // If set, frames count whatever their source and destination.
};

enum class FrameClass : std::uint8_t { ours, foreign, too_short, oversized };

struct ClassifiedFrame {
  FrameClass frame_class = FrameClass::foreign;
  std::uint32_t flow = 0;
  std::optional<Tag> tag;
  std::uint32_t pattern_at = 0;  // The pattern of --verify starts here, if there is one.
  std::uint32_t ipv4_at = 0;     // It is 0 without IPv4.
  bool is_fragment = false;
  std::uint32_t transport_at = 0;
  std::uint32_t payload_at = 0;
  bool is_of_other_thread = false;  // It is foreign here, but on a flow of the test.
};

// `size` is the frame's full length with its FCS. `frame` may be truncated.
[[nodiscard]] ClassifiedFrame classify(ConstBytes frame, std::uint32_t size,
                                       const RxFilter& expected);

}  // namespace perftest
