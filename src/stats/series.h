#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "stats/ticks.h"

namespace perftest {

// The message counts of a round in consecutive time bins. Bins start at 10 ms and double in length
// every 2,048 bins, so a fixed table holds about a day.
class Series {
 public:
  // Every page is resident from the start.
  explicit Series(TickRate rate) : rate_(rate), counts_(most_bins, 1) {}

  void begin_round();

  // `messages` is the running total.
  void observe(Ticks now, std::uint64_t messages) {
    if (now >= next_bin_at_) [[unlikely]]
      advance(now, messages);
  }
  [[nodiscard]] Ticks next_bin_at() const { return next_bin_at_; }

  // Returns the counts of the bins that have ended.
  [[nodiscard]] std::span<const std::uint64_t> bins() const {
    return std::span(counts_).first(ended_);
  }

  // Returns the bin's start in seconds.
  [[nodiscard]] static double start_of(std::size_t bin);
  [[nodiscard]] static double length_of(std::size_t bin) {
    return start_of(bin + 1) - start_of(bin);
  }

  static constexpr double first_seconds = 0.01;
  static constexpr std::size_t bins_of_one_length = 2048;
  static constexpr std::size_t most_bins = 12 * bins_of_one_length;

 private:
  void advance(Ticks now, std::uint64_t messages);

  TickRate rate_;
  Ticks next_bin_at_;
  std::optional<Ticks> origin_;
  std::uint64_t counted_ = 0;
  std::size_t ended_ = 0;
  std::vector<std::uint64_t> counts_;
};

struct Dip {
  std::size_t bin = 0;
  double per_second = 0;
  double median_per_second = 0;
};

// Returns the slowest bin, or nothing if there are too few bins or messages to compare.
[[nodiscard]] std::optional<Dip> worst_bin(std::span<const std::uint64_t> bins);

}  // namespace perftest
