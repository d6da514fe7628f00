#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <optional>
#include <utility>

#include "engine/loop.h"
#include "engine/stream/arrival_meter.h"
#include "engine/stream/arrival_reporter.h"
#include "engine/stream_config.h"

namespace perftest {

// The receiving half of a stream. It keeps the account of what arrived, and decides when the peer's
// messages have ended. A payload adds the polling.
class Receiver : boost::noncopyable {
 public:
  Receiver(const LoopContext& context, const StreamConfig& config);
  virtual ~Receiver() = default;

  // `start` is the moment that the two sides agreed on.
  virtual void expect_from(Ticks start) = 0;
  // Polls once. False if nothing happened.
  virtual bool step() = 0;
  // Nothing had happened by this time, which was read before the last poll.
  virtual void idle(Ticks now) = 0;
  [[nodiscard]] virtual Ticks wake_at(Ticks now) const;
  // False while a side that only answers has had nothing to answer.
  [[nodiscard]] virtual bool has_begun() const { return true; }
  [[nodiscard]] bool finished() const { return is_finished_; }
  // Makes the checks that need the whole round. It throws if one fails.
  virtual void conclude() {}

  void next_period() {
    meter_.roll();
    is_finished_ = false;
  }
  virtual void add_to(SideCounts& counts, Ticks origin) const = 0;

 protected:
  // Tells the sender of an unreliable stream what has arrived. `now` was read after the poll.
  void report_arrivals(Ticks now, bool has_emptied_queue, std::uint64_t total) {
    if (!reporter_) [[likely]]
      return;
    const Ticks before = std::exchange(last_report_, now);
    if (has_emptied_queue)
      reporter_->emptied(before, now, total);
    else
      reporter_->arrived(total);
  }
  void report_silence(Ticks now, std::uint64_t total) {
    if (reporter_) reporter_->emptied(now, context_.clock->now(), total);
  }

  LoopContext context_;
  StreamConfig config_;
  ArrivalMeter meter_;
  RunningTime running_;
  // Upstream perftest sends no word when its time is up, and an endless round has no end to tell.
  bool ends_by_own_clock_;
  bool is_finished_ = false;

 private:
  std::optional<ArrivalReporter> reporter_;
  Ticks last_report_;
};

}  // namespace perftest
