#include "engine/wait_policy.h"

#include <sched.h>
#include <sys/prctl.h>

#include <algorithm>
#include <utility>

namespace perftest {

// Without the yield, two spinning threads on one core take a scheduler tick for each hop.
WaitPolicy::WaitPolicy(const Clock& clock, const Stop& stop, bool yields, Sleep sleep)
    : clock_(&clock),
      stop_(&stop),
      sleep_(std::move(sleep)),
      polls_(sleep_ ? 1 : 1024),
      yield_after_(yields ? clock.rate().ticks(std::chrono::microseconds(50)) : Ticks::never()) {
  // By default the kernel may end a sleep 50 us late, which would delay a scheduled message.
  if (sleep_) prctl(PR_SET_TIMERSLACK, 1UL);
}

Ticks WaitPolicy::rest(Ticks since, Ticks wake_at) const {
  const Ticks now = clock_->now();
  if (!sleep_) {
    if (now >= since + yield_after_) sched_yield();
    return now;
  }
  if (wake_at <= now) return now;
  // Every sleep ends soon, so that the loop can look at its deadlines.
  const std::chrono::duration<double> longest(
      std::min(0.02, clock_->rate().seconds(wake_at - now)));
  sleep_(std::chrono::ceil<Duration>(longest));
  return clock_->now();
}

void WaitPolicy::until_time(Ticks time) const {
  while (clock_->now() < time) sched_yield();
}

}  // namespace perftest
