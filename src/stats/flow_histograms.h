#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "stats/distribution.h"
#include "util/mapping.h"
#include "util/units.h"

namespace perftest {

// A histogram for each flow. They share a fixed amount of memory, and grow coarser to fit it.
class FlowHistograms {
 public:
  static constexpr std::uint64_t most_bytes = 64 * mebibyte;

  // Every page is resident from the start.
  explicit FlowHistograms(std::uint32_t flows);

  void record(std::uint32_t flow, std::uint64_t value) {
    const std::size_t cell = (flow * width_) + index_of(value);
    if (++cells()[cell] == 0) [[unlikely]]
      ++carries_[cell];
    moments_[flow].record(value);
  }

  // Returns nothing if the flow has no values.
  [[nodiscard]] std::optional<Distribution> distribution(std::uint32_t flow) const;

 private:
  // This many ticks are minutes on any clock. Larger values share the last bucket.
  static constexpr std::uint64_t largest_resolved = (std::uint64_t{1} << 40U) - 1;

  [[nodiscard]] static Precision finest_for(std::uint32_t flows);
  [[nodiscard]] std::size_t index_of(std::uint64_t value) const {
    return precision_.index_of(std::min(value, largest_resolved));
  }
  [[nodiscard]] std::uint32_t* cells() const {
    return reinterpret_cast<std::uint32_t*>(memory_.data());
  }

  Precision precision_;
  std::size_t width_;
  Mapping memory_;
  std::map<std::size_t, std::uint64_t> carries_;  // This counts each cell's 32-bit overflows.
  std::vector<Moments> moments_;
};

}  // namespace perftest
