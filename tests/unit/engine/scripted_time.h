#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <thread>
#include <utility>

#include "host/placement.h"
#include "host/sysfs.h"
#include "stats/clock.h"

namespace perftest {

// Runs two ends on one scripted clock. Each has a thread, but only the end whose time is earlier
// runs, so every test gives the same result on any machine.
class ScriptedTime {
 public:
  static constexpr TickRate rate{1e9};
  static constexpr Ticks origin{std::uint64_t{1} << 50U};

  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Ticks now() const { return now_; }

  // The action runs at that time, and wakes any end that sleeps.
  void at(Ticks time, std::function<void()> action) {
    actions_.emplace(time, std::move(action));
    for (End& end : ends_)
      if (end.is_asleep) end.resumes_at = std::min(end.resumes_at, time);
  }

  // The running end is busy, or descheduled, for this long.
  void spend(Duration time) { pause(now_ + rate.ticks(time), false); }
  void sleep(Duration longest) {
    const Ticks latest = now_ + rate.ticks(longest);
    pause(actions_.empty() ? latest : std::min(latest, actions_.begin()->first), true);
  }

  // Returns when both functions have.
  void run(const std::function<void()>& first, const std::function<void()>& second) {
    // The two threads take turns, which is many times quicker on one CPU.
    const Cpus allowed = Topology().mask();
    pin_thread(pthread_self(), {current_cpu().cpu});
    ends_ = {End{now_}, End{now_}};
    running_ = 0;
    std::thread other([&] {
      await_turn(1);
      second();
      leave();
    });
    first();
    leave();
    other.join();
    pin_thread(pthread_self(), allowed);
  }

 private:
  struct End {
    Ticks resumes_at;
    bool is_asleep = false;
  };

  void pause(Ticks until, bool is_asleep) {
    const std::size_t self = running_;
    ends_.at(self) = {until, is_asleep};
    if (choose_next() != self) await_turn(self);
  }

  void leave() {
    ends_.at(running_) = {Ticks::never()};
    choose_next();
  }

  std::size_t choose_next() {
    const auto earliest = [&] { return std::min(ends_[0].resumes_at, ends_[1].resumes_at); };
    while (!actions_.empty() && actions_.begin()->first <= earliest()) {
      auto action = actions_.extract(actions_.begin());
      now_ = std::max(now_, action.key());
      action.mapped()();
    }
    if (earliest() != Ticks::never()) now_ = std::max(now_, earliest());
    const std::size_t next = ends_[0].resumes_at <= ends_[1].resumes_at ? 0 : 1;
    ends_.at(next).is_asleep = false;
    if (running_.exchange(next) != next) running_.notify_one();
    return next;
  }

  void await_turn(std::size_t self) const { running_.wait(1 - self); }

  Ticks now_ = origin;
  // Each reading takes time, so that a loop that spins on the clock ends.
  std::function<Ticks()> read_ = [this] { return now_ = now_ + Ticks{10}; };
  Clock clock_{rate, read_};
  std::multimap<Ticks, std::function<void()>> actions_;
  std::array<End, 2> ends_{};
  std::atomic<std::size_t> running_ = 0;
};

}  // namespace perftest
