#pragma once

#include <cstdint>

#include "base/mapping.h"
#include "parameters/plan.h"

namespace perftest {

// Where in a slot each message of a stream goes. As in perftest, those of up to half a page step
// through one page by whole cache lines, and larger ones all start at the beginning.
struct Layout {
  std::uint32_t step = 0;
  std::uint32_t span = 0;  // a multiple of the step

  [[nodiscard]] static Layout for_stream(std::uint32_t size, const MemoryPlan& memory) {
    if (size > memory.page_bytes / 2) return {};
    const auto step = static_cast<std::uint32_t>(round_up(size, memory.cache_line_bytes));
    return {.step = step, .span = memory.page_bytes / step * step};
  }

  [[nodiscard]] std::uint64_t after(std::uint64_t offset) const {
    offset += step;
    return offset == span ? 0 : offset;
  }
};

}  // namespace perftest
