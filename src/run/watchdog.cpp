#include "run/watchdog.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace perftest {
namespace {

constexpr std::chrono::milliseconds tick(200);
constexpr std::chrono::milliseconds credit_tick(10);
constexpr std::chrono::microseconds quick_credit_tick(250);

// A loop sees the stop at once, and waits for less than this for what is still in flight.
constexpr std::chrono::seconds longest_library_call(2);

constexpr std::array stopping_signals{SIGINT, SIGTERM};

sigset_t set_of_stopping_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : stopping_signals) sigaddset(&signals, number);
  return signals;
}

}  // namespace

// Ignoring a signal discards one that is pending.
void restore_signals() {
  for (const int number : stopping_signals)
    static_cast<void>(std::signal(number, std::signal(number, SIG_IGN)));
  const sigset_t signals = set_of_stopping_signals();
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
}

Descriptor divert_signals() {
  const sigset_t signals = set_of_stopping_signals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Descriptor::checked(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
                             "watch for signals");
}

Watchdog::Watchdog(Descriptor signals) : signals_(std::move(signals)), thread_([this] { run(); }) {}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  wakeup_.notify();
  thread_.join();
}

ControlProtocol& Watchdog::watch(std::unique_ptr<ControlProtocol> peer) {
  const std::scoped_lock lock(mutex_);
  peer_ = std::move(peer);
  wakeup_.notify();
  return *peer_;
}

void Watchdog::expect_progress(std::optional<Duration> timeout) {
  const std::scoped_lock lock(mutex_);
  timeout_ = timeout;
  // The current tick began before this call, so it must not count.
  stalled_for_ = -tick;
  // The next loop may need its credits sent before the next tick.
  if (timeout && progress_set_.carries_credits) wakeup_.notify();
}

Duration Watchdog::time_without_progress() {
  const std::scoped_lock lock(mutex_);
  return time_without_progress_;
}

void Watchdog::give_up_at(Instant deadline, const Error& reason) {
  const std::scoped_lock lock(mutex_);
  limit_.emplace(deadline, reason);
}

void Watchdog::set_last_resort(std::function<int(const Error&)> report) {
  const std::scoped_lock lock(mutex_);
  last_resort_ = std::move(report);
}

void Watchdog::set_periodic_task(std::function<Deadline()> task) {
  const std::scoped_lock lock(mutex_);
  task_ = std::move(task);
  if (task_) wakeup_.notify();
}

void Watchdog::run() {
  int peer_descriptor = -1;
  Deadline task_at;
  for (Instant last = steady_now();;) {
    std::array watched{pollfd{.fd = signals_.get(), .events = POLLIN},
                       pollfd{.fd = wakeup_.descriptor(), .events = POLLIN},
                       pollfd{.fd = peer_descriptor, .events = POLLIN}};
    Duration nap = progress_set_.carries_credits ? credit_tick : tick;
    if (progress_set_.need_quick_credits()) nap = quick_credit_tick;
    await_any(watched, std::min(steady_now() + nap, task_at.value_or(Instant::max())));
    if (watched[0].revents != 0) take_signal();
    if (watched[1].revents != 0) wakeup_.clear();

    const std::scoped_lock lock(mutex_);
    if (closing_) return;
    task_at = task_ ? task_() : std::nullopt;
    if (peer_) {
      peer_->poll_peer();
      peer_descriptor = peer_->watched();
    }
    // Time in which this process was itself stopped is not held against the loop.
    const Instant now = steady_now();
    if (limit_ && now >= limit_->first) stop_.raise(limit_->second);
    const Duration elapsed = std::min<Duration>(now - std::exchange(last, now), 2 * tick);
    check_progress(elapsed);
    count_time_without_progress(elapsed);
    check_library(elapsed);
  }
}

// A second signal ends a process that is stuck where it cannot see the stop, as in a name look-up.
// A repeat within a second is ignored, since timeout(1) signals both its child and the group.
void Watchdog::take_signal() {
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof(signal)) != sizeof(signal)) return;
  const auto number = static_cast<int>(signal.ssi_signo);
  if (signalled_at_ && steady_now() - *signalled_at_ > std::chrono::seconds(1)) _exit(128 + number);
  if (!signalled_at_) signalled_at_ = steady_now();
  stop_.raise_for_signal(number);
}

void Watchdog::check_progress(Duration elapsed) {
  if (!timeout_) return;
  const std::uint64_t messages = progress_set_.messages();
  stalled_for_ = std::exchange(last_progress_, messages) == messages ? stalled_for_ + elapsed
                                                                     : Duration::zero();
  if (stalled_for_ >= *timeout_) stop_.raise(no_progress(*timeout_));
}

void Watchdog::check_library(Duration elapsed) {
  stuck_for_ = stop_.raised() && stop_.is_in_library() ? stuck_for_ + elapsed : Duration::zero();
  if (!last_resort_ || stuck_for_ < longest_library_call || !stop_.abandon_library_calls()) return;
  const Error reason = stop_.reason().value();
  _exit(last_resort_(Error(std::string(reason.what()) + "; a call into libfabric did not return",
                           {}, reason.fix())));
}

// What a loop collects after the stop must not hide the wait that came before it.
void Watchdog::count_time_without_progress(Duration elapsed) {
  if (std::exchange(has_seen_stop_, stop_.raised())) return;
  const std::uint64_t messages = progress_set_.messages_in_all_rounds();
  if (std::exchange(progress_in_all_rounds_, messages) == messages)
    time_without_progress_ += elapsed;
  else
    time_without_progress_ = Duration::zero();
}

}  // namespace perftest
