#pragma once

#include <cmath>
#include <cstdint>
#include <random>

#include "stats/ticks.h"

namespace perftest {

// When each request of an open loop is due. It never looks at the clock, so a delay moves none.
class Schedule {
 public:
  // The first is due after `phase` of a gap, by which threads take turns.
  Schedule(double ticks_apart, bool poisson, std::uint64_t seed, double phase = 0)
      : mean_(ticks_apart),
        poisson_(poisson),
        due_(phase * ticks_apart),
        count_(phase),
        random_(seed) {}

  // Since the start.
  [[nodiscard]] Ticks due() const { return {static_cast<std::uint64_t>(due_)}; }

  void advance() {
    ++count_;
    due_ = poisson_ ? due_ + (mean_ * gaps_(random_)) : mean_ * count_;
  }

 private:
  double mean_;
  bool poisson_;
  double due_;
  double count_;
  std::mt19937_64 random_;
  std::exponential_distribution<double> gaps_;
};

}  // namespace perftest
