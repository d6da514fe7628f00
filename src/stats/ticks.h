#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>

#include "util/descriptor.h"

namespace perftest {

// A reading of the clock, or the difference between two.
struct Ticks {
  std::uint64_t count = 0;

  // This is later than any reading, and can be added to one without overflow.
  static constexpr Ticks never() { return {std::uint64_t{1} << 62U}; }

  friend constexpr auto operator<=>(Ticks, Ticks) = default;
  friend constexpr Ticks operator+(Ticks a, Ticks b) { return {a.count + b.count}; }
  friend constexpr Ticks operator-(Ticks a, Ticks b) { return {a.count - b.count}; }
};

struct TickRate {
  double per_second = 1e9;

  [[nodiscard]] double seconds(Ticks ticks) const {
    return static_cast<double>(ticks.count) / per_second;
  }
  // Differences of these are right for up to two seconds.
  [[nodiscard]] std::uint32_t wrapping_nanoseconds(Ticks time) const {
    return static_cast<std::uint32_t>(static_cast<std::uint64_t>(seconds(time) * 1e9));
  }
  [[nodiscard]] Ticks ticks(Duration duration) const {
    constexpr auto most = static_cast<double>(Ticks::never().count);
    return {static_cast<std::uint64_t>(std::clamp(in_seconds(duration) * per_second, 0.0, most))};
  }
};

// The three times that divide a timed round. By default they include every time.
struct Edges {
  Ticks opens_at;  // The first margin ends here.
  Ticks closes_at = Ticks::never();
  Ticks ends_at = Ticks::never();
};

// In a timed round, traffic flows for `duration`, and a `margin` at each end is not measured.
struct Timing {
  Duration duration{};
  Duration margin{};
  bool is_period = false;  // If set, this is one period of an endless run.

  [[nodiscard]] Edges edges_from(Ticks start, TickRate rate) const {
    return {.opens_at = start + rate.ticks(margin),
            .closes_at = start + rate.ticks(duration - margin),
            .ends_at = start + rate.ticks(duration)};
  }
};

}  // namespace perftest
