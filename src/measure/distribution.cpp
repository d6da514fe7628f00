#include "measure/distribution.h"

#include <algorithm>
#include <cmath>

namespace perftest {

void Moments::merge(const Moments& other) {
  count_ += other.count_;
  sum_ += other.sum_;
  sum_of_squares_ += other.sum_of_squares_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

double Moments::mean() const { return static_cast<double>(sum_) / static_cast<double>(count_); }

double Moments::deviation() const {
  // Squares about the whole part of the mean are exact integers, so nothing cancels in floating
  // point however small the spread.
  const Wide whole = sum_ / count_;
  const std::uint64_t rest = sum_ % count_;
  const Wide squares = sum_of_squares_ - (whole * (Wide{sum_} + rest));
  const auto count = static_cast<double>(count_);
  const double fraction = static_cast<double>(rest) / count;
  return std::sqrt(std::max(0.0, (static_cast<double>(squares) / count) - (fraction * fraction)));
}

Bucket Precision::bucket(std::size_t index, std::uint64_t count) const {
  const std::uint64_t shift = std::max<std::uint64_t>(index >> bits, 1) - 1;
  const std::uint64_t lowest = (index - (shift << bits)) << shift;
  return {.lowest = lowest, .highest = lowest + ((std::uint64_t{1} << shift) - 1), .count = count};
}

double Distribution::at(Quantile quantile) const {
  constexpr std::uint64_t million = 1'000'000;
  const auto rank =
      static_cast<std::uint64_t>(((Wide{count()} * quantile.per_million) + million - 1) / million);
  if (rank <= 1) return static_cast<double>(min());
  if (rank >= count()) return static_cast<double>(max());
  auto found = buckets_.begin();
  for (std::uint64_t seen = found->count; seen < rank; seen += found->count) ++found;
  return (static_cast<double>(std::max(found->lowest, min())) +
          static_cast<double>(std::min(found->highest, max()))) /
         2;
}

}  // namespace perftest
