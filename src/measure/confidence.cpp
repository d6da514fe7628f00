#include "measure/confidence.h"

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace perftest {
namespace {

constexpr double each_tail = 0.025;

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
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  const double reach = boost::math::quantile(boost::math::students_t(count - 1), 1 - each_tail) *
                       std::sqrt(squares / (count - 1) / count);
  return {mean, {mean - reach, mean + reach}};
}

}  // namespace perftest
