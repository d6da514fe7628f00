#pragma once

#include <cstdint>
#include <optional>

#include "stats/ticks.h"

namespace perftest {

// This stands for the count of a timed round. Any real count can be added to it without overflow.
inline constexpr std::uint64_t no_limit = std::uint64_t{1} << 62U;

// When a round ends, and which part of it is measured.
class Limit {
 public:
  // `count` applies unless there is a `timing`.
  Limit(std::uint64_t count, const std::optional<Timing>& timing, TickRate rate)
      : count_(timing ? no_limit : count), timing_(timing), rate_(rate) {}

  [[nodiscard]] bool is_timed() const { return timing_.has_value(); }
  [[nodiscard]] std::uint64_t count() const { return count_; }
  // A timed round gets a count when its time is up.
  void end_after(std::uint64_t count) { count_ = count; }

  // Until this is called, and in a counted round, the edges include every time.
  void start_clock(Ticks now) {
    if (timing_) edges_ = timing_->edges_from(now, rate_);
  }
  [[nodiscard]] const Edges& edges() const { return edges_; }

 private:
  std::uint64_t count_;
  std::optional<Timing> timing_;
  TickRate rate_;
  Edges edges_;
};

}  // namespace perftest
