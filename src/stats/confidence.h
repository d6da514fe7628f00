#pragma once

#include <optional>
#include <span>

#include "stats/distribution.h"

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

// Welch's interval for the difference of the means, widened as Bonferroni does for so many
// `comparisons`. A single value is taken to be as noisy as the other side's. One on each side gives
// none.
[[nodiscard]] std::optional<Interval> shift_between(std::span<const double> before,
                                                    std::span<const double> after,
                                                    std::size_t comparisons);

}  // namespace perftest
