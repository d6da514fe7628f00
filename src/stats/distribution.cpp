#include "stats/distribution.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace perftest {

void Moments::merge(const Moments& other) {
  count_ += other.count_;
  sum_ += other.sum_;
  sum_of_squares_ += other.sum_of_squares_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

void Moments::record_many(std::uint64_t value, std::uint64_t times) {
  record(value);
  count_ += times - 1;
  sum_ += value * (times - 1);
  sum_of_squares_ += Wide{value} * value * (times - 1);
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
  const Bucket found = around(rank);
  return (static_cast<double>(found.lowest) + static_cast<double>(found.highest)) / 2;
}

Bucket Distribution::around(std::uint64_t rank) const {
  if (rank <= 1) return {min(), min(), 1};
  if (rank >= count()) return {max(), max(), 1};
  auto found = buckets_.begin();
  for (std::uint64_t seen = found->count; seen < rank; seen += found->count) ++found;
  return {std::max(found->lowest, min()), std::min(found->highest, max()), found->count};
}

void Distribution::add(const Distribution& other) {
  std::map<std::size_t, std::uint64_t> counts;
  for (const Bucket& bucket : buckets_) counts[precision_.index_of(bucket.lowest)] += bucket.count;
  for (const Bucket& bucket : other.buckets_)
    counts[precision_.index_of(bucket.lowest)] += bucket.count;
  buckets_.clear();
  for (const auto& [index, count] : counts) buckets_.push_back(precision_.bucket(index, count));
  merge(other);
}

}  // namespace perftest
