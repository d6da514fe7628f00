#pragma once

#include <cstdint>
#include <optional>

#include "engine/loop.h"
#include "engine/stream_config.h"
#include "stats/running_time.h"

namespace perftest {

// The sender's part in an unreliable stream between our own ends. It keeps within the receiver's
// credits, and notices when its messages stop arriving.
class DeliveryWatch {
 public:
  // Nothing if the receiver gives no reports. `start` is the time of the first post.
  static std::optional<DeliveryWatch> of(const LoopContext& context, const StreamConfig& config,
                                         Ticks start);
  DeliveryWatch(const LoopContext& context, const StreamConfig& config, Ticks start);

  [[nodiscard]] bool has_credits() const { return has_credits_; }
  // The count up to which messages may be posted.
  [[nodiscard]] std::uint64_t allowed() const {
    return has_credits_ ? progress_->peer(&Credits::allowed) : no_limit;
  }
  [[nodiscard]] bool holds_back(std::uint64_t posted) const {
    return posted + list_length_ > allowed();
  }
  // `departed` of the `posted` have left. It throws once none has arrived for the timeout.
  void observe(Ticks now, std::uint64_t posted, std::uint64_t departed);

  void add_to(Count& sent) const;

 private:
  Progress* progress_;
  TickRate rate_;
  Duration timeout_;
  std::uint32_t list_length_;
  bool has_credits_;
  bool is_shallow_;

  RunningTime running_;
  Ticks start_;
  Ticks observed_at_;
  Ticks held_for_;
  bool was_held_ = false;
  LastArrival last_;
  Ticks silent_since_;
};

}  // namespace perftest
