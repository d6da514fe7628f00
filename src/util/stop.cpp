#include "util/stop.h"

#include <array>
#include <csignal>

namespace perftest {

Stop::LibraryCall::~LibraryCall() {
  --stop_->library_calls_;
  stop_->has_abandoned_calls_.wait(true);
}

bool Stop::abandon_library_calls() {
  has_abandoned_calls_ = true;
  if (is_in_library()) return true;
  has_abandoned_calls_ = false;
  has_abandoned_calls_.notify_all();
  return false;
}

void Stop::raise(const Error& reason) {
  const std::scoped_lock lock(mutex_);
  if (!reason_) reason_ = reason;
  raised_ = true;
  wakeup_.notify();
}

void Stop::raise_for_signal(int signal) {
  const Error reason(signal == SIGINT ? "interrupted by SIGINT" : "interrupted by SIGTERM");
  {
    const std::scoped_lock lock(mutex_);
    if (signal_) return;
    if (!reason_) is_good_end_ = ends_well_on_interrupt_ && signal == SIGINT;
    signal_ = signal;
    reason_ = reason;
  }
  raise(reason);
}

std::optional<Error> Stop::reason() const {
  const std::scoped_lock lock(mutex_);
  return reason_;
}

std::optional<int> Stop::signal() const {
  const std::scoped_lock lock(mutex_);
  return signal_;
}

void Stop::throw_if_raised() const {
  if (const auto why = reason()) throw Error(*why);
}

bool Stop::await(int descriptor, short events, Deadline deadline) const {
  std::array watched{pollfd{.fd = descriptor, .events = events},
                     pollfd{.fd = wakeup_.descriptor(), .events = POLLIN}};
  const bool ready = await_any(watched, deadline);
  throw_if_raised();
  return ready;
}

void Stop::sleep_until(Instant instant) const { static_cast<void>(await(-1, 0, instant)); }

void Stop::end_well_on_interrupt() {
  const std::scoped_lock lock(mutex_);
  ends_well_on_interrupt_ = true;
}

void Stop::raise_as_good_end() {
  const Error reason("the peer ended the run");
  {
    const std::scoped_lock lock(mutex_);
    if (reason_) return;
    is_good_end_ = true;
    reason_ = reason;
  }
  raise(reason);
}

bool Stop::is_good_end() const {
  const std::scoped_lock lock(mutex_);
  return is_good_end_;
}

}  // namespace perftest
