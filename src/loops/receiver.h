#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "loops/arrival_meter.h"
#include "loops/arrival_reporter.h"
#include "loops/credits.h"
#include "loops/traffic.h"
#include "stats/running_time.h"

namespace perftest {

// The receiving half of a stream: it counts arrivals and replaces their receives.
class Receiver {
 public:
  Receiver(const LoopContext& context, const StreamConfig& round);

  // The moment that the two sides agreed to start at.
  void expect_from(Ticks start);
  // Polls once. False if nothing had arrived.
  bool step();
  // Nothing had arrived at this time, which was read before the last poll.
  void idle(Ticks now);

  // Whether a sender polls the send queue meanwhile.
  void run_beside_sender(bool beside) {
    if (credits_) credits_->take_completions(!beside);
  }
  void next_period();

  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] Count count(Ticks origin) const;

 private:
  void judge_silence(Ticks now, std::uint64_t peer_sent);

  LoopContext context_;
  StreamConfig round_;
  ArrivalMeter meter_;
  std::uint64_t expected_;
  std::uint64_t arrived_ = 0;
  RunningTime running_;
  std::optional<Ticks> quiet_since_;
  std::optional<ArrivalReporter> reporter_;
  Ticks last_reading_;
  bool finished_ = false;
  bool ends_by_own_clock_;
  std::optional<CreditGiver> credits_;
  std::vector<ibv_wc> completions_;
};

}  // namespace perftest
