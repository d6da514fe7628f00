#include "backend/fabric/idle_progress.h"

#include <chrono>

namespace perftest {

// It waits until the thread has given up its timer, which would otherwise fire in a timed loop.
IdleProgress::Pause::Pause(IdleProgress& progress) : progress_(&progress) {
  std::unique_lock lock(progress.mutex_);
  if (progress.failure_) std::rethrow_exception(progress.failure_);
  ++progress.pauses_;
  progress.changed_.notify_all();
  progress.changed_.wait(lock, [&] { return progress.is_paused_; });
}

IdleProgress::Pause::~Pause() {
  const std::scoped_lock lock(progress_->mutex_);
  if (--progress_->pauses_ == 0) progress_->changed_.notify_all();
}

IdleProgress::IdleProgress(std::function<void()> poll)
    : poll_(std::move(poll)), thread_([this] { run(); }) {}

IdleProgress::~IdleProgress() {
  {
    const std::scoped_lock lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void IdleProgress::run() {
  constexpr std::chrono::microseconds interval(500);
  std::unique_lock lock(mutex_);
  while (!is_closing_) {
    if (pauses_ > 0) {
      is_paused_ = true;
      changed_.notify_all();
      changed_.wait(lock, [this] { return pauses_ == 0 || is_closing_; });
      is_paused_ = false;
    }
    if (changed_.wait_for(lock, interval, [this] { return pauses_ > 0 || is_closing_; }) ||
        failure_)
      continue;
    try {
      poll_();
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
  }
}

}  // namespace perftest
