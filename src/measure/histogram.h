#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

namespace perftest {

// A percentile as an exact fraction, so that its rank has no rounding error.
struct Quantile {
  std::uint32_t per_million;
};

// Log-linear counts of 64-bit values. Quantiles are right to 0.1%; the minimum, maximum, mean and
// deviation are exact while the values' sum fits 64 bits.
class Histogram {
 public:
  struct Bucket {
    std::uint64_t lowest;
    std::uint64_t highest;
    std::uint64_t count;
  };

  static constexpr unsigned precision_bits = 9;
  static constexpr double relative_error = 1.0 / (2U << precision_bits);

  // Every page is resident from the start, so recording never faults.
  Histogram();

  void record(std::uint64_t value) {
    ++counts_[index_of(value)];
    ++count_;
    sum_ += value;
    sum_of_squares_ += static_cast<Wide>(value) * value;
    if (value < min_) [[unlikely]]
      min_ = value;
    if (value > max_) [[unlikely]]
      max_ = value;
  }

  void merge(const Histogram& other);

  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::uint64_t sum() const { return sum_; }
  [[nodiscard]] std::uint64_t max() const { return max_; }
  // These four need at least one value.
  [[nodiscard]] std::uint64_t min() const { return min_; }
  [[nodiscard]] double mean() const;
  [[nodiscard]] double deviation() const;
  // The smallest value that at least this share of all values do not exceed.
  [[nodiscard]] double at(Quantile quantile) const;

  // Those that are not empty, in ascending order.
  [[nodiscard]] std::vector<Bucket> buckets() const;

 private:
  __extension__ using Wide = unsigned __int128;

  static std::size_t index_of(std::uint64_t value) {
    const auto top_bit =
        static_cast<unsigned>(63 ^ std::countl_zero(value | (1U << precision_bits)));
    const unsigned shift = top_bit - precision_bits;
    return (shift << precision_bits) + static_cast<unsigned>(value >> shift);
  }
  [[nodiscard]] Bucket bucket(std::size_t index) const;

  std::vector<std::uint64_t> counts_;
  std::uint64_t count_ = 0;
  std::uint64_t min_ = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t sum_ = 0;
  std::uint64_t max_ = 0;
  Wide sum_of_squares_ = 0;
};

}  // namespace perftest
