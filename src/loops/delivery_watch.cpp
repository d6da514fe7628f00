#include "loops/delivery_watch.h"

#include <algorithm>
#include <utility>

#include "stats/outage.h"
#include "util/error.h"
#include "util/units.h"

namespace perftest {

std::optional<DeliveryWatch> DeliveryWatch::of(const LoopContext& context,
                                               const StreamConfig& round, Ticks start) {
  if (!round.reports_arrivals || context.progress->peer_credits().allowed == 0) return std::nullopt;
  return DeliveryWatch(context, round, start);
}

DeliveryWatch::DeliveryWatch(const LoopContext& context, const StreamConfig& round, Ticks start)
    : progress_(context.progress),
      rate_(context.clock->rate()),
      timeout_(round.timeout),
      list_length_(round.list.length),
      // A list that is longer than the receive queue could never leave within the credits.
      has_credits_(progress_->peer_credits().allowed < no_limit &&
                   progress_->peer_credits().allowed >= list_length_),
      // A deeper queue lasts for the credits' round trip at any rate that one thread can post.
      is_shallow_(progress_->peer_credits().allowed < 4096),
      running_(rate_),
      start_(start),
      observed_at_(start),
      silent_since_(running_.at(start)) {
  if (has_credits_) progress_->needs_quick_credits = true;
}

void DeliveryWatch::observe(Ticks now, std::uint64_t posted, std::uint64_t departed) {
  const Credits peer = progress_->peer_credits();
  const bool is_held = posted + list_length_ > allowed();
  if (std::exchange(was_held_, is_held) && now > observed_at_)
    held_for_ = held_for_ + (now - observed_at_);
  observed_at_ = std::max(observed_at_, now);
  progress_->show_produced(departed);

  const Ticks running = running_.at(now);
  if (peer.checked != last_.arrived) {
    last_ = {peer.checked, posted, rate_.seconds(observed_at_ - start_)};
    silent_since_ = running;
  } else if (running > silent_since_ + rate_.ticks(timeout_) &&
             is_outage(last_.arrived, last_.sent, posted - last_.sent)) {
    throw no_progress(timeout_);
  }
}

void DeliveryWatch::add_to(Count& sent) const {
  sent.last_arrival = last_;
  if (is_shallow_ && observed_at_ > start_)
    sent.credit_wait = rate_.seconds(held_for_) / rate_.seconds(observed_at_ - start_);
}

}  // namespace perftest
