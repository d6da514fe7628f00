#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "stats/ticks.h"

namespace perftest {

// Decides how long a request may go unanswered before it is lost. Compare the timeout with a
// `RunningTime`, so that our own pauses lose nothing.
class LossTimer {
 public:
  static constexpr std::chrono::milliseconds least_timeout{100};

  // The first request has no earlier round trip to go by. It gets time to cross both ways at
  // 1 MiB/s, and for the peer to start. Upstream perftest calibrates its clock first.
  LossTimer(TickRate rate, std::uint32_t bytes, bool faces_upstream)
      : least_(rate.ticks(least_timeout)),
        first_(
            rate.ticks(std::chrono::milliseconds((faces_upstream ? 5000 : 1000) + (bytes / 500)))) {
  }

  // For a path that a handshake has already timed.
  LossTimer(Ticks least, Ticks most) : least_(least), first_(least), most_(most) {}

  [[nodiscard]] Ticks timeout(Ticks slowest_round_trip, bool is_first = false) const {
    return std::min(most_,
                    std::max(is_first ? first_ : least_, Ticks{10 * slowest_round_trip.count}));
  }

 private:
  Ticks least_;
  Ticks first_;
  Ticks most_ = Ticks::never();
};

}  // namespace perftest
