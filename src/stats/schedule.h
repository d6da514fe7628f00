#pragma once

#include <cstdint>
#include <random>

#include "stats/ticks.h"

namespace perftest {

// The due times of an open loop's requests. They never depend on the clock, so a late request does
// not delay the next.
class Schedule {
 public:
  // The first request is due after `phase` times the mean interval, which staggers the threads.
  Schedule(double ticks_apart, bool poisson, std::uint64_t seed, double phase = 0)
      : mean_(ticks_apart),
        poisson_(poisson),
        due_(phase * ticks_apart),
        count_(phase),
        random_(seed) {}

  // Returns when the next request is due, relative to the start.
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
