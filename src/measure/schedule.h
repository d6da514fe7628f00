#pragma once

#include <cmath>
#include <cstdint>
#include <random>

#include "measure/ticks.h"

namespace perftest {

// When each request of an open loop is due. It never looks at the clock, so a delay moves none.
class Schedule {
 public:
  // The first is due at once.
  Schedule(double ticks_apart, bool poisson, std::uint64_t seed)
      : mean_(ticks_apart), poisson_(poisson), random_(seed) {}

  // Since the start.
  [[nodiscard]] Ticks due() const { return {static_cast<std::uint64_t>(due_)}; }

  void advance() {
    ++count_;
    due_ = poisson_ ? due_ + (mean_ * gaps_(random_)) : mean_ * static_cast<double>(count_);
  }

 private:
  double mean_;
  bool poisson_;
  double due_ = 0;
  std::uint64_t count_ = 0;
  std::mt19937_64 random_;
  std::exponential_distribution<double> gaps_;
};

}  // namespace perftest
