#pragma once

#include <array>
#include <cstdint>

#include "engine/verify/pattern.h"
#include "packet/tag.h"

namespace perftest {

// It depends on the whole tag, so that a damaged tag fails the check instead of misleading the
// receiver. It is the same in both directions, since a forwarder sends a frame back as it is.
[[nodiscard]] inline Pattern frame_pattern(const Tag& tag) {
  std::array<std::uint8_t, Tag::bytes_with_send_time> bytes{};
  write_tag(bytes, tag);
  return {std::uint64_t{read32(bytes, 0)} << 32U | read32(bytes, 4), tag.sequence};
}

}  // namespace perftest
