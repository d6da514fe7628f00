#include "commands/test/monitor_thread.h"

#include <utility>

namespace perftest {

MonitorThread::MonitorThread(Duration period, Look look)
    : period_(period), look_(std::move(look)), thread_([this] { run(); }) {}

MonitorThread::~MonitorThread() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

void MonitorThread::follow(const LiveStats& live_stats) {
  pin_thread(thread_.native_handle(), live_stats.spare);
  const std::scoped_lock lock(mutex_);
  live_stats_ = live_stats;
  began_at_ = steady_now();
  next_at_ = began_at_ + period_;
  woken_.notify_one();
}

void MonitorThread::leave() {
  const std::scoped_lock lock(mutex_);
  live_stats_.reset();
}

void MonitorThread::run() {
  std::unique_lock lock(mutex_);
  while (!is_closing_) {
    const Instant now = steady_now();
    if (!live_stats_) {
      woken_.wait(lock);
    } else if (now < next_at_) {
      woken_.wait_until(lock, Instant(next_at_));
    } else {
      look_(*live_stats_, in_seconds(now - began_at_));
      // Missed periods are skipped, so that the lock is released between two callbacks.
      next_at_ += period_ * (1 + ((steady_now() - next_at_) / period_));
    }
  }
}

}  // namespace perftest
