#pragma once

#include <cstdint>
#include <optional>

#include "parameters/options.h"
#include "util/descriptor.h"
#include "workload/capabilities.h"

namespace perftest {

// A rate limit, for one size of message.
struct Pace {
  Limiter limiter = Limiter::software;
  double per_second = 0;
  std::uint32_t burst = 1;  // messages that are sent back to back
  bool burst_is_typed = false;
  std::uint32_t typical_bytes = 0;
  // An ibv_rate, for the hardware limiter. Unless that was named, software stands in for it.
  std::uint8_t static_rate = 0;
  bool limiter_is_typed = false;

  // How long so many messages take at this rate.
  [[nodiscard]] Duration time_for(std::uint64_t messages) const;
  // What it alone can put between two messages.
  [[nodiscard]] Duration longest_pause() const { return time_for(burst); }
};

// Nothing without --rate_limit.
[[nodiscard]] std::optional<Pace> plan_pace(const Options& options,
                                            const Capabilities& capabilities, std::uint32_t size,
                                            std::uint32_t send_depth);

void refuse_impossible_pace(const Options& options);

}  // namespace perftest
