#pragma once

#include <cstdint>

#include "parameters/plan.h"
#include "util/mapping.h"

namespace perftest {

// Where in a slot each message of a stream goes. As in perftest, those of up to half a page step
// through one page by whole cache lines, and larger ones all start at the beginning. With
// --buffer-size, all step through that.
struct AddressPattern {
  std::uint32_t step = 0;
  std::uint32_t span = 0;  // a multiple of the step

  [[nodiscard]] static AddressPattern for_stream(std::uint32_t size, const MemoryPlan& memory) {
    if (size > memory.page_bytes / 2 && memory.walk_bytes == 0) return {};
    const auto step = static_cast<std::uint32_t>(round_up(size, memory.cache_line_bytes));
    const auto room =
        static_cast<std::uint32_t>(memory.walk_bytes > 0 ? memory.walk_bytes : memory.page_bytes);
    return {.step = step, .span = room / step * step};
  }

  [[nodiscard]] std::uint64_t after(std::uint64_t offset) const {
    offset += step;
    return offset == span ? 0 : offset;
  }
};

}  // namespace perftest
