#pragma once

#include <optional>
#include <span>

#include "stats/distribution.h"

namespace perftest {

// A 95% confidence interval.
struct Interval {
  double low = 0;
  double high = 0;
};

// Bounds a quantile by two order statistics, assuming independent samples. Returns nothing if there
// are too few samples to bound it on both sides.
[[nodiscard]] std::optional<Interval> interval_of(const Distribution& values, Quantile quantile);

struct Estimate {
  double mean = 0;
  Interval interval;
};

// Returns the mean with its Student's t interval. It needs at least two values.
[[nodiscard]] Estimate estimate_from(std::span<const double> values);

// Returns Welch's interval for the difference of the means, with a Bonferroni correction for
// `comparisons`. A side with one value is assumed to be as noisy as the other. Returns nothing if
// both sides have one value.
[[nodiscard]] std::optional<Interval> shift_between(std::span<const double> before,
                                                    std::span<const double> after,
                                                    std::size_t comparisons);

}  // namespace perftest
