#pragma once

#include <cstdint>
#include <optional>

#include "loops/traffic.h"

namespace perftest {

// Drives the two halves of a stream, of which either may be null. A half has `step()`, which polls
// and is false if nothing happened, and `idle(now)`, for when nothing had by that time.
template <class Sending, class Receiving>
class Pump {
 public:
  Pump(const LoopContext& context, Sending* sender, Receiving* receiver)
      : context_(&context), sender_(sender), receiver_(receiver) {}

  void run_until(const auto& finished) const {
    while (!finished() && !context_->stop->raised())
      if (!step()) wait(finished);
  }

 private:
  [[nodiscard]] bool step() const {
    const bool received = receiver_ != nullptr && receiver_->step();
    const bool sent = sender_ != nullptr && sender_->step();
    return received || sent;
  }

  // Until something completes. Each time is read before the polls that find nothing after it.
  void wait(const auto& finished) const {
    std::optional<Ticks> since;
    for (std::optional<Ticks> now; !finished() && !context_->stop->raised();) {
      const std::uint32_t most = context_->idle->polls();
      std::uint32_t polls = 0;
      while (polls < most && !step()) ++polls;
      context_->progress->count_empty_polls(polls + 1);
      if (polls < most) return;
      if (now && sender_ != nullptr) sender_->idle(*now);
      if (now && receiver_ != nullptr) receiver_->idle(*now);
      if (!since) since = context_->clock->now();
      now = context_->idle->rest(*since);
    }
  }

  const LoopContext* context_;
  Sending* sender_;
  Receiving* receiver_;
};

}  // namespace perftest
