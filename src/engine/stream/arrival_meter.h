#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "stats/rate_meter.h"

namespace perftest {

// A receiver's span. It opens at a poll that emptied the CQ, so that no backlog is counted.
class ArrivalMeter {
 public:
  ArrivalMeter(TickRate rate, std::optional<Timing> timing) : meter_(rate, timing) {}

  // Otherwise a timed run counts from the first arrival.
  void begin(Ticks start) {
    meter_.begin(start);
    last_reading_ = start;
    begun_ = reading_is_fresh_ = true;
  }

  // One of these two follows each poll. `now` is read after it.
  void found_nothing(std::uint64_t arrived) {
    emptied_at_ = arrived;
    if (std::exchange(reading_is_fresh_, false)) open_at_last_reading(arrived);
  }
  void found(Mark now, bool emptied) {
    if (!std::exchange(begun_, true)) meter_.begin(now.time);
    meter_.observe(now);
    if (emptied && reading_is_fresh_) open_at_last_reading(now.messages);
    last_reading_ = now.time;
    reading_is_fresh_ = true;
    backlog_ = std::max(backlog_, now.messages - std::min(now.messages, emptied_at_));
    if (emptied) emptied_at_ = now.messages;
  }

  // The most messages that were taken without emptying the queue.
  [[nodiscard]] std::uint64_t backlog() const { return backlog_; }

  // In a timed run, silence until the sender's end is part of the span, and silence after it is
  // not. False if the time says nothing new.
  bool silent(Mark now, bool sender_has_ended) {
    if (!begun_ || now.time <= last_reading_) return false;
    meter_.observe(now);
    if (sender_has_ended) meter_.close(now);
    meter_.may_open(now, now.messages);
    return true;
  }

  void tell_ports_apart(std::function<std::uint64_t()> count) {
    meter_.tell_ports_apart(std::move(count));
  }
  void roll() {
    meter_.roll();
    backlog_ = 0;
  }

  [[nodiscard]] bool is_over(Ticks now) const { return meter_.is_over(now); }
  [[nodiscard]] std::optional<MeasuredSpan> span(Ticks origin) const { return meter_.span(origin); }

 private:
  // Whatever is polled from now on came after the earlier reading, even if we were descheduled.
  void open_at_last_reading(std::uint64_t arrived) {
    meter_.may_open({.time = last_reading_, .messages = arrived}, arrived);
  }

  RateMeter meter_;
  Ticks last_reading_;
  std::uint64_t emptied_at_ = 0;
  std::uint64_t backlog_ = 0;
  bool reading_is_fresh_ = false;
  bool begun_ = false;
};

}  // namespace perftest
