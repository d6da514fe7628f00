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
    return has_credits_ ? progress_->peer(&Credits::allowed) : allowed_for_probes_;
  }
  [[nodiscard]] bool holds_back(std::uint64_t posted) const {
    return posted + list_length_ > allowed();
  }
  // `departed` of the `posted` have left. It throws once none has arrived for the timeout.
  void observe(Ticks now, std::uint64_t posted, std::uint64_t departed);

  // Call this once the time is up, until it is true. If an overload test has heard of no arrival
  // lately, either the path is dead or the receiver is stalled with a full queue. So the sender
  // waits until that queue is empty, and then probes the path with a few more messages.
  [[nodiscard]] bool may_close(Ticks now, std::uint64_t posted);

  void add_to(Count& sent) const;

 private:
  [[nodiscard]] bool is_probing() const { return allowed_for_probes_ != no_limit; }

  Progress* progress_;
  TickRate rate_;
  Duration timeout_;
  std::uint32_t list_length_;
  bool has_credits_;
  bool is_shallow_;
  bool tests_overload_;
  Duration straggler_time_;

  RunningTime running_;
  Ticks start_;
  Ticks observed_at_;
  Ticks held_for_;
  bool was_held_ = false;
  LastArrival last_;
  Ticks silent_since_;

  std::uint64_t allowed_for_probes_ = no_limit;
  std::uint32_t probes_ = 0;
  Ticks next_probe_at_;
};

}  // namespace perftest
