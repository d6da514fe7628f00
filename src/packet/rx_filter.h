#pragma once

#include <cstdint>
#include <optional>

#include "packet/parsed_frame.h"
#include "packet/tag.h"

namespace perftest {

// What a side takes for its peer's frames, among those that its rules let through.
struct RxFilter {
  Headers own;  // of the frames that this side sends, or would
  std::uint32_t flows = 1;
  std::uint32_t smallest_size = smallest_frame_bytes;  // with the FCS, as both are
  std::uint32_t largest_size = smallest_frame_bytes;
  bool same_kind_only = false;  // an untagged frame must have our own type and protocol
  bool anybodys = false;        // frames count whoever sent them, and to whom
};

enum class FrameClass : std::uint8_t { ours, foreign, too_short, oversized };

struct ClassifiedFrame {
  FrameClass frame_class = FrameClass::foreign;
  std::uint32_t flow = 0;
  std::optional<Tag> tag;
  std::uint32_t pattern_at = 0;  // The pattern of --verify starts here, if there is one.
};

// `frame` is as much as was received of one that has `size` bytes with its FCS.
[[nodiscard]] ClassifiedFrame classify(ConstBytes frame, std::uint32_t size,
                                       const RxFilter& expected);

}  // namespace perftest
