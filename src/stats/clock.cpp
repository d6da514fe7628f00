#include "stats/clock.h"

#include <ctime>
#include <thread>

namespace perftest {

Clock::Clock(Source source)
    : source_(source), rate_(source == Source::cycle_counter ? counter_rate() : TickRate{}) {
  constexpr int steps_tried = 16;
  Ticks smallest = Ticks::never();
  for (int step = 0; step < steps_tried; ++step) {
    const Ticks before = now();
    Ticks after = now();
    while (after == before) after = now();
    smallest = std::min(smallest, after - before);
  }
  resolution_ns_ = rate_.seconds(smallest) * 1e9;
}

std::string_view Clock::name() const {
  return source_ == Source::cycle_counter ? "cycle counter" : "CLOCK_MONOTONIC_RAW";
}

Ticks Clock::read_other() const { return script_ != nullptr ? (*script_)() : read_monotonic(); }

Ticks Clock::read_monotonic() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_RAW, &time);
  return {(static_cast<std::uint64_t>(time.tv_sec) * std::nano::den) +
          static_cast<std::uint64_t>(time.tv_nsec)};
}

TickRate Clock::counter_rate() {
#if defined(__aarch64__)
  std::uint64_t hertz = 0;
  asm("mrs %0, cntfrq_el0" : "=r"(hertz));
  return {static_cast<double>(hertz)};
#else
  struct Reading {
    Ticks counter;
    Ticks nanoseconds;
  };
  // Keep the try with the tightest pair of readings, since it was not interrupted.
  const auto read_both = [] {
    constexpr int tries = 32;
    Reading best;
    Ticks tightest = Ticks::never();
    for (int attempt = 0; attempt < tries; ++attempt) {
      const Ticks before = read_counter();
      const Ticks nanoseconds = read_monotonic();
      const Ticks width = read_counter() - before;
      if (width >= tightest) continue;
      tightest = width;
      best = {.counter = before + Ticks{width.count / 2}, .nanoseconds = nanoseconds};
    }
    return best;
  };
  const Reading first = read_both();
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
  const Reading second = read_both();
  return {static_cast<double>((second.counter - first.counter).count) /
          TickRate{}.seconds(second.nanoseconds - first.nanoseconds)};
#endif
}

}  // namespace perftest
