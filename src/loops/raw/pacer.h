#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "measure/ticks.h"
#include "parameters/raw_plan.h"

namespace perftest {

// The software rate limiter. Bursts are due on a fixed schedule, so delays do not add up.
class Pacer {
 public:
  // Nothing unless the plan paces in software.
  static std::optional<Pacer> of(const RawPlan& plan, TickRate rate) {
    if (!plan.paces_in_software()) return std::nullopt;
    return Pacer(rate.per_second / plan.pace->frames_per_second, plan.burst);
  }

  Pacer(double ticks_per_frame, std::uint32_t burst)
      : ticks_per_frame_(ticks_per_frame), burst_(burst) {}

  void start(Ticks now) { start_ = now; }

  // Frames that are due by now.
  [[nodiscard]] std::uint64_t due(Ticks now) const {
    const double bursts =
        static_cast<double>((now - std::min(now, start_)).count) / ticks_per_frame_ / burst_;
    return (static_cast<std::uint64_t>(bursts) + 1) * burst_;
  }

  // When so many frames have had their time, which is later than the last of them is sent.
  [[nodiscard]] Ticks end_of(std::uint64_t frames) const {
    const double ticks = std::min(static_cast<double>(frames) * ticks_per_frame_,
                                  static_cast<double>(Ticks::never().count));
    return start_ + Ticks{static_cast<std::uint64_t>(ticks)};
  }

 private:
  double ticks_per_frame_;
  std::uint32_t burst_;
  Ticks start_;
};

}  // namespace perftest
