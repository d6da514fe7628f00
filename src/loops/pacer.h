#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>

#include "measure/ticks.h"
#include "parameters/pace.h"

namespace perftest {

// The software rate limiter. Bursts are due on a fixed schedule, so delays do not add up.
class Pacer {
 public:
  static std::optional<Pacer> of(const std::optional<Pace>& pace, TickRate rate) {
    return pace ? std::optional(Pacer(*pace, rate)) : std::nullopt;
  }

  Pacer(const Pace& pace, TickRate rate)
      : ticks_per_message_(rate.per_second / pace.per_second), burst_(pace.burst) {}

  void start(Ticks now) { start_ = now; }

  [[nodiscard]] double burst_ticks() const { return ticks_per_message_ * burst_; }
  // Messages that are due by now.
  [[nodiscard]] std::uint64_t due(Ticks now) const {
    const double messages =
        static_cast<double>((now - std::min(now, start_)).count) / ticks_per_message_;
    return (static_cast<std::uint64_t>(std::min(messages, most) / burst_) + 1) * burst_;
  }

  // When so many have had their time, which is later than the last of them is sent.
  [[nodiscard]] Ticks end_of(std::uint64_t messages) const {
    return start_ + Ticks{static_cast<std::uint64_t>(std::min(
                        std::ceil(static_cast<double>(messages) * ticks_per_message_), most))};
  }

 private:
  static constexpr auto most = static_cast<double>(Ticks::never().count);

  double ticks_per_message_;
  std::uint32_t burst_;
  Ticks start_;
};

}  // namespace perftest
