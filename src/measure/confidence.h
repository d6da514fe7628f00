#pragma once

#include <optional>
#include <span>

#include "measure/distribution.h"

namespace perftest {

// All are of 95%.
struct Interval {
  double low = 0;
  double high = 0;
};

// Between two order statistics, for samples that are independent. Nothing if they are too few to
// bound it on both sides.
[[nodiscard]] std::optional<Interval> interval_of(const Distribution& values, Quantile quantile);

struct Estimate {
  double mean = 0;
  Interval interval;
};

// Student's, for the mean of at least two.
[[nodiscard]] Estimate estimate_from(std::span<const double> values);

struct Shift {
  double before = 0;  // the means
  double after = 0;
  std::optional<Interval> interval;  // of their difference, if either has repeats
};

// Welch's, widened as Bonferroni does for so many `comparisons`. A single value is taken to be as
// noisy as the other side's.
[[nodiscard]] Shift shift_between(std::span<const double> before, std::span<const double> after,
                                  std::size_t comparisons);

}  // namespace perftest
