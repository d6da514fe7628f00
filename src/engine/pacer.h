#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "stats/ticks.h"
#include "workload/pace.h"

namespace perftest {

// The software rate limiter. Bursts are due on a fixed schedule, so short delays do not add up.
class Pacer {
 public:
  static std::optional<Pacer> of(const std::optional<Pace>& pace, TickRate rate) {
    return pace ? std::optional(Pacer(*pace, rate)) : std::nullopt;
  }

  Pacer(const Pace& pace, TickRate rate)
      : ticks_per_message_(rate.per_second / pace.per_second),
        burst_(pace.burst),
        most_behind_(pace.catches_up ? UINT32_MAX : 2 * std::uint64_t{burst_}) {}

  void start(Ticks now) {
    start_ = now;
    skipped_ = 0;
  }

  [[nodiscard]] double burst_ticks() const { return ticks_per_message_ * burst_; }
  // How many messages of the `total` are due by now. The limit is a ceiling, so a sender that has
  // fallen behind catches up by one burst, and the other bursts that it missed are skipped.
  [[nodiscard]] std::uint64_t due(Ticks now, std::uint64_t posted, std::uint64_t total) {
    const double messages =
        static_cast<double>((now - std::min(now, start_)).count) / ticks_per_message_;
    const std::uint64_t scheduled =
        (static_cast<std::uint64_t>(std::min(messages, most) / burst_) + 1) * burst_;
    const std::uint64_t due = scheduled - std::min(scheduled, skipped_);
    const std::uint64_t ceiling = posted + most_behind_;
    if (due <= ceiling || posted >= total) [[likely]]
      return std::min(due, total);
    const std::uint64_t missed = (due - ceiling + burst_ - 1) / burst_ * burst_;
    skipped_ += missed;
    return std::min(due - missed, total);
  }

  // When so many have had their time, which is later than the last of them is sent.
  [[nodiscard]] Ticks end_of(std::uint64_t messages) const {
    return start_ +
           Ticks{static_cast<std::uint64_t>(std::min(
               std::ceil(static_cast<double>(messages + skipped_) * ticks_per_message_), most))};
  }

 private:
  static constexpr auto most = static_cast<double>(Ticks::never().count);

  double ticks_per_message_;
  std::uint32_t burst_;
  std::uint64_t most_behind_;
  Ticks start_;
  std::uint64_t skipped_ = 0;
};

}  // namespace perftest
