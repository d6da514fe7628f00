#pragma once

#include <cstdint>
#include <vector>

#include "stats/distribution.h"

namespace perftest {

// Counts 64-bit values as they come, so that quantiles are right to 0.1%.
class Histogram : public Moments {
 public:
  static constexpr Precision precision{9};

  // Every page is resident from the start, so recording never faults.
  Histogram();

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a virtual call costs too much
  [[gnu::always_inline]] void record(std::uint64_t value) {
    ++counts_[precision.index_of(value)];
    Moments::record(value);
  }
  void merge(const Histogram& other);

  [[nodiscard]] Distribution distribution() const;

 private:
  std::vector<std::uint64_t> counts_;
};

}  // namespace perftest
