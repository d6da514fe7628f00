#include "loops/idle.h"

#include <sched.h>

#include <array>
#include <cerrno>

#include "util/error.h"

namespace perftest {
namespace {

void arm(ibv_cq* cq) {
  if (const int code = ibv_req_notify_cq(cq, 0); code != 0)
    throw system_failure("cannot ask for completion events", code);
}

}  // namespace

// Two spinners on one core would otherwise take a scheduler's tick for each hop.
WaitPolicy::WaitPolicy(const QpSet& lanes, const Clock& clock, const Stop& stop,
                       const Progress& progress, bool yields)
    : lanes_(&lanes),
      clock_(&clock),
      stop_(&stop),
      progress_(&progress),
      yield_after_(yields ? clock.rate().ticks(std::chrono::microseconds(50)) : Ticks::never()) {
  if (lanes.events == nullptr) return;
  arm(lanes.send_cq);
  if (lanes.recv_cq != nullptr) arm(lanes.recv_cq);
}

Ticks WaitPolicy::rest(Ticks since) const {
  if (lanes_->events != nullptr) {
    sleep();
    return clock_->now();
  }
  const Ticks now = clock_->now();
  if (now >= since + yield_after_) sched_yield();
  return now;
}

// Each CQ is armed before it is polled, so nothing that arrives after the poll is slept through.
// The nap ends so that the loop can look at its deadlines and its credits, which raise no event.
void WaitPolicy::sleep() const {
  const std::chrono::microseconds nap(progress_->needs_quick_credits ? 250 : 20'000);
  std::array watched{pollfd{.fd = lanes_->events->fd, .events = POLLIN},
                     pollfd{.fd = stop_->descriptor(), .events = POLLIN}};
  await_any(watched, steady_now() + nap);
  if (watched[0].revents == 0) return;
  ibv_cq* cq = lanes_->device->take_event(lanes_->events);
  if (cq == nullptr) throw system_failure("cannot read a completion event", errno);
  arm(cq);
}

}  // namespace perftest
