#include "stats/histogram.h"

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <utility>

namespace perftest {

Histogram::Histogram()
    : counts_(precision.index_of(std::numeric_limits<std::uint64_t>::max()) + 1) {
  // The compiler may turn the vector's own zeroing into calloc, which touches nothing.
  explicit_bzero(counts_.data(), counts_.size() * sizeof(std::uint64_t));
}

void Histogram::merge(const Histogram& other) {
  std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
  Moments::merge(other);
}

Distribution Histogram::distribution() const {
  std::vector<Bucket> filled;
  for (std::size_t index = precision.index_of(min()); index <= precision.index_of(max()); ++index)
    if (counts_[index] != 0) filled.push_back(precision.bucket(index, counts_[index]));
  return {*this, precision, std::move(filled)};
}

}  // namespace perftest
