#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <vector>

#include "stats/distribution.h"

namespace perftest {

// A coarse histogram that one thread writes while another reads, for --interval.
class LiveHistogram {
 public:
  static constexpr Precision precision{6};
  static constexpr std::size_t buckets =
      precision.index_of(std::numeric_limits<std::uint64_t>::max()) + 1;

  void record(std::uint64_t value) {
    auto& count = counts_[precision.index_of(value)];
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  }

  void add_to(std::vector<std::uint64_t>& counts) const {
    counts.resize(buckets);
    for (std::size_t index = 0; index < buckets; ++index)
      counts[index] += counts_[index].load(std::memory_order_relaxed);
  }

 private:
  std::array<std::atomic<std::uint64_t>, buckets> counts_{};
};

}  // namespace perftest
