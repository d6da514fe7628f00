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
    last_ = {arrived, posted, rate_.seconds(observed_at_ - start_)};
    silent_since_ = running;
  } else if (running > silent_since_ + rate_.ticks(timeout_) && last_.outage_time(posted)) {
    throw no_progress(timeout_);
  }
}

void DeliveryWatch::add_to(Count& sent) const {
  sent.last_arrival = last_;
  if (is_shallow_ && observed_at_ > start_)
    sent.credit_wait = rate_.seconds(held_for_) / rate_.seconds(observed_at_ - start_);
}

}  // namespace perftest
