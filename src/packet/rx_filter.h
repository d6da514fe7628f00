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
  std::uint32_t smallest_size = smallest_frame_bytes;  // Both sizes include the FCS.
  std::uint32_t largest_size = smallest_frame_bytes;
  bool same_kind_only = false;  // If set, an untagged frame must have our own type and protocol.
  bool anybodys = false;        // If set, frames count whatever their source and destination.
};

enum class FrameClass : std::uint8_t { ours, foreign, too_short, oversized };

struct ClassifiedFrame {
  FrameClass frame_class = FrameClass::foreign;
  std::uint32_t flow = 0;
  std::optional<Tag> tag;
  std::uint32_t pattern_at = 0;  // The pattern of --verify starts here, if there is one.
};

// `size` is the frame's full length with its FCS. `frame` may be truncated.
[[nodiscard]] ClassifiedFrame classify(ConstBytes frame, std::uint32_t size,
                                       const RxFilter& expected);

}  // namespace perftest
