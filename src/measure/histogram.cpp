#include "measure/histogram.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace perftest {

Histogram::Histogram() : counts_(index_of(std::numeric_limits<std::uint64_t>::max()) + 1) {
  // The compiler may turn the vector's own zeroing into calloc, which touches nothing.
  explicit_bzero(counts_.data(), counts_.size() * sizeof(std::uint64_t));
}

void Histogram::merge(const Histogram& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
  count_ += other.count_;
  sum_ += other.sum_;
  sum_of_squares_ += other.sum_of_squares_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
}

double Histogram::mean() const { return static_cast<double>(sum_) / static_cast<double>(count_); }

double Histogram::deviation() const {
  // Squares about the whole part of the mean are exact integers, so nothing cancels in floating
  // point however small the spread.
  const Wide whole = sum_ / count_;
  const std::uint64_t rest = sum_ % count_;
  const Wide squares = sum_of_squares_ - (whole * (Wide{sum_} + rest));
  const auto count = static_cast<double>(count_);
  const double fraction = static_cast<double>(rest) / count;
  return std::sqrt(std::max(0.0, (static_cast<double>(squares) / count) - (fraction * fraction)));
}

double Histogram::at(Quantile quantile) const {
  constexpr std::uint64_t million = 1'000'000;
  const auto rank =
      static_cast<std::uint64_t>(((Wide{count_} * quantile.per_million) + million - 1) / million);
  if (rank <= 1) return static_cast<double>(min_);
  if (rank >= count_) return static_cast<double>(max_);

  std::size_t index = index_of(min_);
  for (std::uint64_t seen = counts_[index]; seen < rank; seen += counts_[index]) ++index;
  const Bucket found = bucket(index);
  return (static_cast<double>(std::max(found.lowest, min_)) +
          static_cast<double>(std::min(found.highest, max_))) /
         2;
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
  std::vector<Bucket> filled;
  for (std::size_t index = 0; index < counts_.size(); ++index)
    if (counts_[index] != 0) filled.push_back(bucket(index));
  return filled;
}

Histogram::Bucket Histogram::bucket(std::size_t index) const {
  const std::uint64_t shift = std::max<std::uint64_t>(index >> precision_bits, 1) - 1;
  const std::uint64_t lowest = (index - (shift << precision_bits)) << shift;
  return {.lowest = lowest,
          .highest = lowest + ((std::uint64_t{1} << shift) - 1),
          .count = counts_[index]};
}

}  // namespace perftest
