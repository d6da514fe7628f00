#include "run/pinned_thread.h"

#include <utility>

#include "host/placement.h"

namespace perftest {

// The CPU is in this process's own mask, so pinning fails only if it has just been removed.
PinnedThread::PinnedThread(unsigned cpu) : thread_([this] { work(); }) {
  pin_thread(thread_.native_handle(), {cpu});
}

PinnedThread::~PinnedThread() {
  {
    const std::scoped_lock lock(mutex_);
    is_leaving_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

std::future<void> PinnedThread::submit(std::function<void()> job) {
  const std::scoped_lock lock(mutex_);
  woken_.notify_one();
  return jobs_.emplace_back(std::move(job)).get_future();
}

void PinnedThread::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    woken_.wait(lock, [this] { return is_leaving_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace perftest
