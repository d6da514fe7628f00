#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "engine/loop.h"
#include "engine/stream_config.h"

namespace perftest {

// The receiver's part in an unreliable stream between our own ends. It tells the sender what has
// arrived, and gives it receive credits. A `DeliveryWatch` is the sender's part.
class ArrivalReporter {
 public:
  static std::optional<ArrivalReporter> of(const LoopContext& context, const StreamConfig& config) {
    if (config.flow_control != FlowControl::arrival_reports) return std::nullopt;
    return ArrivalReporter(context, config);
  }

  ArrivalReporter(const LoopContext& context, const StreamConfig& config)
      : progress_(context.progress),
        credits_(config.receive.credits),
        grace_(context.clock->rate().ticks(std::chrono::milliseconds(2))) {
    progress_->show(&Credits::allowed, credits_);
    if (credits_ != no_limit) progress_->needs_quick_credits = true;
  }

  // After a poll that found messages, and whose receives have been replaced.
  void arrived(std::uint64_t total) {
    progress_->show(&Credits::arrived, total);
    progress_->show(&Credits::allowed, std::min(no_limit, total + written_off_ + credits_));
  }

  // A poll that began after `before` has emptied the queue, and `now` was read after it.
  void emptied(Ticks before, Ticks now, std::uint64_t total) {
    if (before >= announced_at_ + grace_) write_off(now, total);
    arrived(total);
    if (progress_->peer(&Credits::drain_asked) != 0) [[unlikely]]
      confirm_drain(total);
  }

 private:
  // The request may have come after this poll, so the next one answers it.
  void confirm_drain(std::uint64_t total) {
    if (++polls_since_asked_ == 2) progress_->show(&Credits::drained_at, total + 1);
  }

  // A lost message takes no receive, so its credit must come back too. It counts as lost if it has
  // not come within the grace of the sender's saying that it left.
  void write_off(Ticks now, std::uint64_t total) {
    const std::uint64_t missing = announced_ - std::min(announced_, total);
    // Later messages hide missing ones, so only a count that was taken in silence is exact.
    const bool was_silent = std::exchange(arrived_then_, total) == total;
    written_off_ = was_silent ? missing : std::max(written_off_, missing);
    announced_ = progress_->peer(&Credits::departed);
    announced_at_ = now;
  }

  Progress* progress_;
  std::uint64_t credits_;
  Ticks grace_;
  Ticks announced_at_;
  std::uint64_t announced_ = 0;
  std::uint64_t arrived_then_ = 0;
  std::uint64_t written_off_ = 0;
  std::uint64_t polls_since_asked_ = 0;
};

}  // namespace perftest
