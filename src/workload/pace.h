#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "util/descriptor.h"
#include "util/names.h"

namespace perftest {

enum class Limiter : std::uint8_t { hardware, software, packet_pacing };
inline constexpr auto limiter_names = name_table<Limiter>(
    {{Limiter::hardware, "HW"}, {Limiter::software, "SW"}, {Limiter::packet_pacing, "PP"}});

// A rate limit, for one size of message.
struct Pace {
  Limiter limiter = Limiter::software;
  double per_second = 0;
  std::uint32_t burst = 1;  // This many messages are sent back to back.
  bool burst_is_given = false;
  bool catches_up = false;  // No burst is ever skipped.
  std::uint32_t typical_bytes = 0;
  // This is an ibv_rate for the hardware limiter. Software is the fallback unless HW was requested.
  std::uint8_t static_rate = 0;
  bool limiter_is_given = false;

  double share = 1;  // A thread has this part of its stream's rate.

  // A burst that lasts longer than a millisecond would show in the rate of a short window.
  [[nodiscard]] static std::uint32_t usual_burst(double per_second, std::uint32_t send_depth) {
    return static_cast<std::uint32_t>(std::clamp<double>(per_second / 1000, 1, send_depth));
  }
  // Returns how long this many messages take at this rate.
  [[nodiscard]] Duration time_for(std::uint64_t messages) const {
    constexpr double longest_seconds = 1e9;
    return std::chrono::ceil<Duration>(std::chrono::duration<double>(
        std::min(static_cast<double>(messages) / per_second, longest_seconds)));
  }
  // Returns the longest pause that the rate limit alone puts between two messages.
  [[nodiscard]] Duration longest_pause() const { return time_for(burst); }
};

}  // namespace perftest
