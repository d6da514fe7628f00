#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "loops/traffic.h"

namespace perftest {

// The receiver's part in an unreliable stream between our own ends. It tells the sender what has
// arrived, and gives it receive credits. A `DeliveryWatch` is the sender's part.
class ArrivalReporter {
 public:
  static std::optional<ArrivalReporter> of(const Bench& bench, const Round& round) {
    if (!round.reports_arrivals) return std::nullopt;
    return ArrivalReporter(bench, round);
  }

  ArrivalReporter(const Bench& bench, const Round& round)
      : pulse_(bench.pulse),
        window_(round.receive_window),
        written_off_{.grace = bench.clock->rate().ticks(std::chrono::milliseconds(2))},
        lost_{.grace = bench.clock->rate().ticks(round.straggler_time())} {
    pulse_->show_allowed(window_);
    if (window_ != endless) pulse_->needs_quick_credits = true;
  }

  // After a poll that found messages, and whose receives have been replaced.
  void arrived(std::uint64_t total) {
    pulse_->show_checked(total);
    pulse_->show_allowed(std::min(endless, total + written_off_.count + window_));
  }

  // A poll that began after `before` has emptied the queue, and `now` was read after it.
  void emptied(Ticks before, Ticks now, std::uint64_t total) {
    const std::uint64_t sent = pulse_->peer_credits().produced;
    written_off_.update(before, now, sent, total);
    lost_.update(before, now, sent, total);
    pulse_->show_lost(lost_.count);
    arrived(total);
  }

  // A lower bound, since it leaves out what may still be on its way.
  [[nodiscard]] std::uint64_t lost() const { return lost_.count; }

 private:
  // Counts the messages that have not come within `grace` of the sender's saying that they left.
  struct Overdue {
    Ticks grace;
    Ticks announced_at;
    std::uint64_t announced = 0;
    std::uint64_t arrived_then = 0;
    std::uint64_t count = 0;

    void update(Ticks before, Ticks now, std::uint64_t sent, std::uint64_t arrived) {
      if (before < announced_at + grace) return;
      const std::uint64_t missing = announced - std::min(announced, arrived);
      // Later messages hide missing ones, so only a count that was taken in silence is exact.
      const bool was_silent = std::exchange(arrived_then, arrived) == arrived;
      count = was_silent ? missing : std::max(count, missing);
      announced = sent;
      announced_at = now;
    }
  };

  Pulse* pulse_;
  std::uint64_t window_;
  // A lost message takes no receive, so its credit must come back too.
  Overdue written_off_;
  Overdue lost_;
};

}  // namespace perftest
