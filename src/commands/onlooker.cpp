#include "commands/onlooker.h"

#include <utility>

namespace perftest {

Onlooker::Onlooker(Duration period, Look look)
    : period_(period), look_(std::move(look)), thread_([this] { run(); }) {}

Onlooker::~Onlooker() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void Onlooker::follow(const Lookout& lookout) {
  pin_thread(thread_.native_handle(), lookout.spare);
  const std::scoped_lock lock(mutex_);
  lookout_ = lookout;
  began_at_ = steady_now();
  next_at_ = began_at_ + period_;
  woken_.notify_one();
}

void Onlooker::leave() {
  const std::scoped_lock lock(mutex_);
  lookout_.reset();
}

void Onlooker::run() {
  std::unique_lock lock(mutex_);
  while (!is_closing_) {
    const Instant now = steady_now();
    if (!lookout_) {
      woken_.wait(lock);
    } else if (now < next_at_) {
      woken_.wait_until(lock, Instant(next_at_));
    } else {
      look_(*lookout_, in_seconds(now - began_at_));
      // Those that were missed are not made up, so the lock is free between two.
      next_at_ += period_ * (1 + ((steady_now() - next_at_) / period_));
    }
  }
}

}  // namespace perftest
