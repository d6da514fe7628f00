#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace perftest {

// A percentile as an exact fraction, so that its rank has no rounding error.
struct Quantile {
  std::uint32_t per_million;
};

// The count, extremes, mean and deviation of 64-bit values. They are exact while the sum fits in 64
// bits.
class Moments {
 public:
  void record(std::uint64_t value) {
    ++count_;
    sum_ += value;
    sum_of_squares_ += static_cast<Wide>(value) * value;
    if (value < min_) [[unlikely]]
      min_ = value;
    if (value > max_) [[unlikely]]
      max_ = value;
  }
  void record_many(std::uint64_t value, std::uint64_t times);
  void merge(const Moments& other);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t sum() const { return sum_; }
  [[nodiscard]] std::uint64_t max() const { return max_; }
  // `min`, `mean` and `deviation` need at least one value.
  [[nodiscard]] std::uint64_t min() const { return min_; }
  [[nodiscard]] double mean() const;
  [[nodiscard]] double deviation() const;

 protected:
  __extension__ using Wide = unsigned __int128;

 private:
  std::uint64_t count_ = 0;
  std::uint64_t min_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t sum_ = 0;
  std::uint64_t max_ = 0;
  Wide sum_of_squares_ = 0;
};

struct Bucket {
  std::uint64_t lowest;
  std::uint64_t highest;
  std::uint64_t count;
};

// Log-linear buckets: each power of two has 2^bits of them.
struct Precision {
  unsigned bits;

  [[nodiscard]] constexpr double relative_error() const { return 1.0 / (2U << bits); }

  [[nodiscard]] constexpr std::size_t index_of(std::uint64_t value) const {
    const auto top_bit = static_cast<unsigned>(63 ^ std::countl_zero(value | (1U << bits)));
    const unsigned shift = top_bit - bits;
    return (shift << bits) + static_cast<unsigned>(value >> shift);
  }
  [[nodiscard]] Bucket bucket(std::size_t index, std::uint64_t count) const;
};

// A finished histogram, with only the buckets that are not empty, in ascending order.
class Distribution : public Moments {
 public:
  Distribution() = default;
  Distribution(const Moments& moments, Precision precision, std::vector<Bucket> buckets)
      : Moments(moments), precision_(precision), buckets_(std::move(buckets)) {}

  [[nodiscard]] Precision precision() const { return precision_; }
  [[nodiscard]] const std::vector<Bucket>& buckets() const { return buckets_; }
  // Returns the smallest value that at least this share of all values do not exceed. The
  // distribution must not be empty.
  [[nodiscard]] double at(Quantile quantile) const;
  [[nodiscard]] double median() const { return at({500'000}); }
  // Returns the bounds on the value with this rank. Ranks start at 1.
  [[nodiscard]] Bucket around(std::uint64_t rank) const;

  // `other` must have the same precision.
  void add(const Distribution& other);

 private:
  Precision precision_{};
  std::vector<Bucket> buckets_;
};

}  // namespace perftest
