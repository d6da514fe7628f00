#include "backend/frames/responder.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backend/frames/contact.h"

namespace perftest {

using namespace std::chrono_literals;

Responder::Responder(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      round_(round),
      inbox_(&*context.wire->inbox),
      outbox_(&*context.wire->outbox),
      rx_state_(context.wire->rx_config(context.clock->rate())),
      listening_since_(context.clock->now()) {}

// The receive is replaced while the answer is in flight.
void Responder::send() {
  if (!await_room(context_)) return;
  outbox_->add(0, ping_.flow, reply_to(ping_.tag, context_, listening_since_));
  outbox_->flush();
  inbox_->replace(arrival_);
}

bool Responder::sent() const {
  await_departure(context_);
  return true;
}

bool Responder::answered() {
  outbox_->collect();
  for (std::uint32_t polls = inbox_->batch();
       polls != 0 && poll_one(inbox_->completions(), arrival_); --polls) {
    const Arrival arrival = inbox_->open(arrival_);
    if (rx_state_.admit(arrival.seen, arrival.size) == RxState::Entry::refused) {
      inbox_->replace(arrival_);
      continue;
    }
    // With no tags, a client also pauses after the ping that follows a loss.
    const bool follows = follows_last(arrival.seen);
    const bool is_after_pause =
        std::exchange(awaits_pause_, began_at_ && !follows && !arrival.seen.tag);
    in_sequence_ = follows && !is_after_pause;
    if (!began_at_) [[unlikely]]
      began_at_ = context_.clock->now();
    ping_ = arrival.seen;
    return true;
  }
  return false;
}

bool Responder::follows_last(const ClassifiedFrame& ping) const {
  const auto& tag = ping.tag;
  if (!tag) return ping.flow == (ping_.flow + 1) % context_.wire->raw.flow_schedule.flows;
  const bool is_farewell = tag->warm_up && tag->frames_left;
  return ping_.tag && !tag->opening && !tag->after_loss && !is_farewell &&
         (tag->sequence == ping_.tag->sequence + 1 || ping_.tag->warm_up);
}

Wait Responder::await(Ticks& sent_at, Ticks slowest) {
  const TickRate rate = context_.clock->rate();
  if (began_at_) rx_state_.set_time(sent_at);
  std::optional<Ticks> over_at;
  if (const auto silence = final_silence(sent_at)) {
    if (silence == Duration::zero()) return Wait::over;
    over_at = sent_at + rate.ticks(*silence + round_.gap) + Ticks{10 * slowest.count};
  }
  const Ticks given_up_at =
      began_at_ ? sent_at + rate.ticks(context_.wire->patience()) : Ticks::never();

  bool has_ping = false;
  std::optional<std::uint64_t> peer_sent;
  spin_until(context_, sent_at, std::min(over_at.value_or(given_up_at), given_up_at), [&] {
    peer_sent = context_.progress->peer_sent();
    has_ping = answered();
    return has_ping || peer_sent;
  });
  if (has_ping) return Wait::answered;
  if (peer_sent) rx_state_.end_after(*peer_sent);
  if (peer_sent || over_at || context_.stop->raised()) return Wait::over;
  rx_state_.give_up();
  throw context_.wire->silence(true);
}

std::optional<Duration> Responder::final_silence(Ticks now) const {
  if (!began_at_) return std::nullopt;
  if (rx_state_.knows_end()) {
    const auto to_come = static_cast<int>(rx_state_.frames_to_come());
    return to_come == 0 ? 0s : 1s + (2 * to_come * least_loss_timeout);
  }
  if (rx_state_.is_tagged()) return std::nullopt;
  // With no tags, the client's tries cannot be told from its pings, and its clock is not ours.
  const bool is_due = round_.timing
                          ? now + context_.clock->rate().ticks(250ms) >=
                                *began_at_ + context_.clock->rate().ticks(round_.timing->duration)
                          : rx_state_.is_complete();
  return is_due ? std::optional<Duration>(500ms) : std::nullopt;
}

void Responder::finish() const { rx_state_.check_count(); }

void Responder::add_to(SideCounts& side_counts) const {
  side_counts.sent = Count{.total = rx_state_.delivered()};
  side_counts.pings_lost = rx_state_.lost();
  side_counts.strays = context_.wire->strays(rx_state_.foreign());
}

std::vector<FlowResult> Responder::flows(const Measurement& /*row*/) const {
  std::vector<FlowResult> results;
  if (!context_.wire->raw.headers.has_ports()) return results;
  for (const FlowCount& count : rx_state_.flows())
    results.push_back({.flow = static_cast<std::uint32_t>(results.size()),
                       .count = count,
                       .delivered = count.messages});
  rank(results);
  return results;
}

}  // namespace perftest
