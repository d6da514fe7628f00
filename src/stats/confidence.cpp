#include "stats/confidence.h"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace perftest {
namespace {

constexpr double each_tail = 0.025;

struct Spread {
  double count = 0;
  double mean = 0;
  double variance = 0;  // This is 0 for a single value.
};

Spread spread_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {count, mean, squares / std::max(count - 1, 1.0)};
}

double students(double freedom, double tail) {
  return boost::math::quantile(boost::math::complement(boost::math::students_t(freedom), tail));
}

}  // namespace

// The number of samples below the true quantile is binomial. Boost rounds its quantiles outward.
std::optional<Interval> interval_of(const Distribution& values, Quantile quantile) {
  const auto count = static_cast<double>(values.count());
  const double share = quantile.per_million / 1e6;
  if (std::pow(std::max(share, 1 - share), count) > each_tail) return std::nullopt;
  const boost::math::binomial below(count, share);
  const auto rank = [&](double chance) {
    return static_cast<std::uint64_t>(boost::math::quantile(below, chance)) + 1;
  };
  return Interval{static_cast<double>(values.around(rank(each_tail)).lowest),
                  static_cast<double>(values.around(rank(1 - each_tail)).highest)};
}

Estimate estimate_from(std::span<const double> values) {
  const auto [count, mean, variance] = spread_of(values);
  const double reach = students(count - 1, each_tail) * std::sqrt(variance / count);
  return {mean, {mean - reach, mean + reach}};
}

std::optional<Interval> shift_between(std::span<const double> before, std::span<const double> after,
                                      std::size_t comparisons) {
  const Spread old = spread_of(before);
  const Spread recent = spread_of(after);
  double freedom = old.count + recent.count - 2;
  if (freedom == 0) return std::nullopt;
  double variance = (old.variance + recent.variance) * ((1 / old.count) + (1 / recent.count));
  if (old.count > 1 && recent.count > 1 && variance > 0) {
    const double first = old.variance / old.count;
    const double second = recent.variance / recent.count;
    variance = first + second;
    const double share = first / variance;
    freedom =
        1 / ((share * share / (old.count - 1)) + ((1 - share) * (1 - share) / (recent.count - 1)));
  }
  const double reach =
      students(freedom, each_tail / static_cast<double>(comparisons)) * std::sqrt(variance);
  return Interval{recent.mean - old.mean - reach, recent.mean - old.mean + reach};
}

}  // namespace perftest
