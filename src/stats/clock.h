#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "stats/ticks.h"

namespace perftest {

// The invariant cycle counter where it can be trusted, and CLOCK_MONOTONIC_RAW elsewhere.
class Clock {
 public:
  enum class Source : std::uint8_t { cycle_counter, monotonic_raw };

  // Finds the counter's rate, in 10 ms at most.
  explicit Clock(Source source);
  // Makes a clock for tests, which reads its time from `script`. The script must outlive it.
  Clock(TickRate rate, const std::function<Ticks()>& script)
      : source_(Source::monotonic_raw), rate_(rate), script_(&script) {}

  [[nodiscard]] Ticks now() const {
    if (source_ == Source::cycle_counter) [[likely]]
      return read_counter();
    return read_other();
  }

  [[nodiscard]] Source source() const { return source_; }
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] TickRate rate() const { return rate_; }
  // The smallest step seen between two readings.
  [[nodiscard]] double resolution_ns() const { return resolution_ns_; }

 private:
  // The fence keeps the read behind all earlier instructions.
  static Ticks read_counter() {
#if defined(__x86_64__)
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    asm volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
    return {(high << 32U) | low};
#elif defined(__aarch64__)
    std::uint64_t count = 0;
    asm volatile("isb; mrs %0, cntvct_el0" : "=r"(count) : : "memory");
    return {count};
#else
    return read_monotonic();
#endif
  }
  static Ticks read_monotonic();
  [[nodiscard]] Ticks read_other() const;
  static TickRate counter_rate();

  Source source_;
  TickRate rate_;
  double resolution_ns_ = 0;
  const std::function<Ticks()>* script_ = nullptr;
};

}  // namespace perftest
