#include "run/watchdog.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/units.h"

namespace perftest {
namespace {

constexpr std::chrono::milliseconds tick(200);
constexpr std::chrono::milliseconds credit_tick(10);
constexpr std::chrono::microseconds quick_credit_tick(250);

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
  wakeup_.ring();
  thread_.join();
}

Dialect& Watchdog::watch(std::unique_ptr<Dialect> peer) {
  const std::scoped_lock lock(mutex_);
  peer_ = std::move(peer);
  wakeup_.ring();
  return *peer_;
}

void Watchdog::expect_progress(std::optional<Duration> patience) {
  const std::scoped_lock lock(mutex_);
  patience_ = patience;
  // The tick that is under way began before this.
  stalled_for_ = -tick;
  // The loop that is about to run may need its credits carried sooner than that.
  if (patience && pulses_.trade_credits) wakeup_.ring();
}

void Watchdog::give_up_at(Instant deadline, const Error& reason) {
  const std::scoped_lock lock(mutex_);
  limit_.emplace(deadline, reason);
}

void Watchdog::set_chore(std::function<Deadline()> chore) {
  const std::scoped_lock lock(mutex_);
  chore_ = std::move(chore);
  if (chore_) wakeup_.ring();
}

void Watchdog::run() {
  int peer_descriptor = -1;
  Deadline chore_at;
  for (Instant last = steady_now();;) {
    std::array watched{pollfd{.fd = signals_.get(), .events = POLLIN},
                       pollfd{.fd = wakeup_.descriptor(), .events = POLLIN},
                       pollfd{.fd = peer_descriptor, .events = POLLIN}};
    Duration nap = pulses_.trade_credits ? credit_tick : tick;
    if (pulses_.need_quick_credits()) nap = quick_credit_tick;
    await_any(watched, std::min(steady_now() + nap, chore_at.value_or(Instant::max())));
    if (watched[0].revents != 0) take_signal();
    if (watched[1].revents != 0) wakeup_.clear();

    const std::scoped_lock lock(mutex_);
    if (closing_) return;
    chore_at = chore_ ? chore_() : std::nullopt;
    if (peer_) {
      peer_->attend();
      peer_descriptor = peer_->watched();
    }
    // Time in which this process was itself stopped is not held against the loop.
    const Instant now = steady_now();
    if (limit_ && now >= limit_->first) stop_.raise(limit_->second);
    check_progress(std::min<Duration>(now - std::exchange(last, now), 2 * tick));
  }
}

// A second one ends a process that is stuck where no flag is read, as in a name look-up. One that
// follows at once is the same one: timeout(1) signals both its child and the group.
void Watchdog::take_signal() {
  signalfd_siginfo signal{};
  if (read(signals_.get(), &signal, sizeof(signal)) != sizeof(signal)) return;
  const auto number = static_cast<int>(signal.ssi_signo);
  if (signalled_at_ && steady_now() - *signalled_at_ > std::chrono::seconds(1)) _exit(128 + number);
  if (!signalled_at_) signalled_at_ = steady_now();
  stop_.raise_for_signal(number);
}

void Watchdog::check_progress(Duration elapsed) {
  if (!patience_) return;
  const std::uint64_t progress = pulses_.messages();
  stalled_for_ = std::exchange(last_progress_, progress) == progress ? stalled_for_ + elapsed
                                                                     : Duration::zero();
  if (stalled_for_ >= *patience_) stop_.raise(no_progress(*patience_));
}

}  // namespace perftest
