#include "stats/series.h"

#include <algorithm>
#include <utility>

namespace perftest {

void Series::begin_round() {
  next_bin_at_ = {};
  origin_.reset();
  ended_ = 0;
}

double Series::start_of(std::size_t bin) {
  const std::size_t stretch = std::size_t{1} << (bin / bins_of_one_length);
  return first_seconds * static_cast<double>((bins_of_one_length * (stretch - 1)) +
                                             (stretch * (bin % bins_of_one_length)));
}

// After a stall, the bins that it spanned are empty.
void Series::advance(Ticks now, std::uint64_t messages) {
  std::uint64_t more = messages - std::exchange(counted_, messages);
  const auto end_of = [&](std::size_t bin) {
    return *origin_ + Ticks{static_cast<std::uint64_t>(start_of(bin + 1) * rate_.per_second)};
  };
  if (!origin_) origin_ = now;
  while (ended_ < most_bins && end_of(ended_) <= now) counts_[ended_++] = std::exchange(more, 0);
  next_bin_at_ = ended_ < most_bins ? end_of(ended_) : Ticks::never();
}

std::optional<Dip> worst_bin(std::span<const std::uint64_t> bins) {
  constexpr std::size_t fewest_bins = 3;
  constexpr double fewest_messages = 10;
  if (bins.size() < fewest_bins) return std::nullopt;
  std::vector<double> rates;
  rates.reserve(bins.size());
  for (const std::uint64_t messages : bins)
    rates.push_back(static_cast<double>(messages) / Series::length_of(rates.size()));
  const auto worst = std::ranges::min_element(rates);
  Dip dip{.bin = static_cast<std::size_t>(worst - rates.begin()), .per_second = *worst};
  const auto typical = rates.begin() + std::ssize(rates) / 2;
  std::ranges::nth_element(rates, typical);
  dip.median_per_second = *typical;
  return *typical * Series::length_of(dip.bin) < fewest_messages ? std::nullopt
                                                                 : std::optional(dip);
}

}  // namespace perftest
