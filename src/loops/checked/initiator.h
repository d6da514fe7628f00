#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "loops/checked/lane_window.h"
#include "loops/pattern.h"
#include "loops/traffic.h"
#include "stats/rate_meter.h"

namespace perftest {

// The half of a checked stream that posts, for a `Pump`. It fills what it sends and checks what it
// fetches, within the credits that the target gives through the control connection.
class Initiator {
 public:
  Initiator(const LoopContext& context, const StreamConfig& round);

  void begin();
  bool step();
  void idle(Ticks now) { observe(now); }

  [[nodiscard]] bool finished() const { return done_on_all_ == end_; }
  [[nodiscard]] Count count(Ticks origin) const;

 private:
  struct Queue {
    SlotPoster poster;
    LaneWindow window;
    std::uint64_t posted = 0;
  };

  bool collect();
  bool post(std::uint32_t lane, std::uint64_t allowed);
  void observe(Ticks now);
  [[nodiscard]] Pattern pattern_of(std::uint32_t lane, std::uint64_t number) const;

  LoopContext context_;
  StreamConfig round_;
  bool pushes_;
  std::uint32_t depth_;
  RateMeter meter_;
  std::vector<Queue> queues_;
  std::uint64_t end_;  // for each QP
  std::uint64_t done_on_all_ = 0;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  std::vector<ibv_wc> completions_;
};

}  // namespace perftest
