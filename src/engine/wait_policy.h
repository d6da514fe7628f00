#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>

#include "stats/clock.h"
#include "stats/running_time.h"
#include "util/stop.h"

namespace perftest {

// What a loop does when it finds nothing to do: it spins, yields its core, or sleeps on an event.
class WaitPolicy {
 public:
  using Sleep = std::function<void(Duration longest)>;

  // Credits raise no event, so a sleeping loop that waits for them looks this often.
  static constexpr std::chrono::microseconds credit_interval{250};

  // If there is a `sleep`, it is used in place of spinning and yielding. Make the policy on the
  // thread that will use it.
  WaitPolicy(const Clock& clock, const Stop& stop, bool yields, Sleep sleep = {});

  // A loop calls `rest` after so many polls in a row have found nothing.
  [[nodiscard]] std::uint32_t polls() const { return polls_; }

  // Returns the time. `since` is when something last happened, and no sleep outlasts `wake_at`.
  Ticks rest(Ticks since, Ticks wake_at = Ticks::never()) const;

  void until_time(Ticks time) const;

  // Polls with `happened` until it is true. Returns false at a stop, or at the deadline. That is
  // judged by a time read before the last polls, less this thread's own pauses, so that being
  // descheduled misses nothing.
  bool until(Ticks since, Ticks deadline, const auto& happened) const {
    std::optional<RunningTime> running;
    for (Ticks now = since;; now = rest(since)) {
      for (std::uint32_t left = polls_; left != 0; --left)
        if (happened()) return true;
      if (!running) running.emplace(clock_->rate());
      if (stop_->raised() || running->at(now) >= deadline) return false;
    }
  }

 private:
  const Clock* clock_;
  const Stop* stop_;
  Sleep sleep_;
  std::uint32_t polls_;
  Ticks yield_after_;
};

}  // namespace perftest
