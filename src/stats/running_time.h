#pragma once

#include <algorithm>
#include <chrono>

#include "stats/ticks.h"

namespace perftest {

// A clock for timeouts, which stands still while this thread is not running. After a pause of the
// whole machine, the peer thus has its full time to answer.
class RunningTime {
 public:
  // A waiting loop reads the clock more often than every 25 ms, so a longer step is a pause.
  explicit RunningTime(TickRate rate) : longest_step_(rate.ticks(std::chrono::milliseconds(25))) {}

  // Takes a clock reading, and returns it minus all pauses so far.
  Ticks at(Ticks now) {
    if (now > last_ + longest_step_) [[unlikely]] {
      if (last_ != Ticks{}) paused_ = paused_ + (now - last_ - longest_step_);
    }
    last_ = std::max(last_, now);
    return last_ - paused_;
  }

 private:
  Ticks longest_step_;
  Ticks last_;
  Ticks paused_;
};

}  // namespace perftest
