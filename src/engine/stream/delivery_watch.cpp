#include "engine/stream/delivery_watch.h"

#include <algorithm>
#include <utility>

#include "util/error.h"

namespace perftest {

std::optional<DeliveryWatch> DeliveryWatch::of(const LoopContext& context,
                                               const StreamConfig& config, Ticks start) {
  if (config.flow_control != FlowControl::arrival_reports ||
      context.progress->peer(&Credits::allowed) == 0)
    return std::nullopt;
  return DeliveryWatch(context, config, start);
}

DeliveryWatch::DeliveryWatch(const LoopContext& context, const StreamConfig& config, Ticks start)
    : progress_(context.progress),
      rate_(context.clock->rate()),
      timeout_(config.timeout),
      list_length_(config.send.list),
      // A list that is longer than the receive queue could never leave within the credits.
      has_credits_(progress_->peer(&Credits::allowed) < no_limit &&
                   progress_->peer(&Credits::allowed) >= list_length_),
      // A deeper queue lasts for the credits' round trip at any rate that one thread can post.
      is_shallow_(progress_->peer(&Credits::allowed) < 4096),
      tests_overload_(config.tests_overload && !config.watches_writes),
      straggler_time_(config.straggler_time()),
      running_(rate_),
      start_(start),
      observed_at_(start),
      silent_since_(running_.at(start)) {
  if (has_credits_) progress_->needs_quick_credits = true;
}

void DeliveryWatch::observe(Ticks now, std::uint64_t posted, std::uint64_t departed) {
  const std::uint64_t arrived = progress_->peer(&Credits::arrived);
  const bool is_held = holds_back(posted);
  if (std::exchange(was_held_, is_held) && now > observed_at_)
    held_for_ = held_for_ + (now - observed_at_);
  observed_at_ = std::max(observed_at_, now);
  progress_->show(&Credits::departed, departed);

  const Ticks running = running_.at(now);
  if (arrived != last_.arrived) {
    // What waited in a stalled receiver's queue does not show that the path works now.
    const std::uint64_t drained_at = progress_->peer(&Credits::drained_at);
    if (is_probing() && (drained_at == 0 || arrived < drained_at))
      last_.arrived = arrived;
    else
      last_ = {arrived, posted, rate_.seconds(observed_at_ - start_)};
    silent_since_ = running;
  } else if (running > silent_since_ + rate_.ticks(timeout_) && last_.outage_time(posted)) {
    throw no_progress(timeout_);
  }
}

bool DeliveryWatch::may_close(Ticks now, std::uint64_t posted) {
  constexpr std::chrono::milliseconds longest_silence(50);
  constexpr std::uint32_t most_probes = 32;
  const Ticks running = running_.at(now);
  if (!is_probing()) {
    if (!tests_overload_ || running < silent_since_ + rate_.ticks(longest_silence)) return true;
    allowed_for_probes_ = posted;
    progress_->show(&Credits::drain_asked, 1);
  }
  const std::uint64_t drained_at = progress_->peer(&Credits::drained_at);
  if (drained_at == 0) return false;
  const bool has_received_nothing = drained_at == 1;
  if (probes_ == 0) next_probe_at_ = running;
  const bool is_over = has_received_nothing || last_.arrived >= drained_at ||
                       (probes_ == most_probes && running >= next_probe_at_);
  if (is_over) {
    // The reports may have come in one piece, and the count must be the receiver's own.
    last_.arrived = std::max(last_.arrived, drained_at - 1);
    allowed_for_probes_ = no_limit;
    return true;
  }
  for (; probes_ < most_probes && running >= next_probe_at_; ++probes_) {
    allowed_for_probes_ += list_length_;
    next_probe_at_ = next_probe_at_ + rate_.ticks(straggler_time_ / most_probes);
  }
  return false;
}

void DeliveryWatch::add_to(Count& sent) const {
  sent.last_arrival = last_;
  if (is_shallow_ && observed_at_ > start_)
    sent.credit_wait = rate_.seconds(held_for_) / rate_.seconds(observed_at_ - start_);
}

}  // namespace perftest
