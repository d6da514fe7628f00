#include "loops/raw/responder.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "loops/raw/contact.h"

namespace perftest {

using namespace std::chrono_literals;

Responder::Responder(const Bench& bench, const Round& round)
    : bench_(bench),
      round_(round),
      inbox_(&*bench.wire->inbox),
      outbox_(&*bench.wire->outbox),
      reception_(bench.wire->forecast(bench.clock->rate())),
      listening_since_(bench.clock->now()) {}

// The receive is replaced while the answer is in flight.
void Responder::send() {
  if (!await_room(bench_)) return;
  outbox_->add(0, ping_.flow, reply_to(ping_.tag, bench_, listening_since_));
  outbox_->flush();
  inbox_->replace(arrival_);
}

bool Responder::sent() const {
  await_departure(bench_);
  return true;
}

bool Responder::answered() {
  outbox_->collect();
  for (std::uint32_t polls = inbox_->batch();
       polls != 0 && poll_one(inbox_->completions(), arrival_); --polls) {
    const Arrival arrival = inbox_->open(arrival_);
    if (reception_.admit(arrival.seen, arrival.size) == Reception::Entry::refused) {
      inbox_->replace(arrival_);
      continue;
    }
    // With no tags, a client also pauses after the ping that follows a loss.
    const bool follows = follows_last(arrival.seen);
    const bool is_after_pause =
        std::exchange(awaits_pause_, began_at_ && !follows && !arrival.seen.tag);
    in_sequence_ = follows && !is_after_pause;
    if (!began_at_) [[unlikely]]
      began_at_ = bench_.clock->now();
    ping_ = arrival.seen;
    return true;
  }
  return false;
}

bool Responder::follows_last(const Inspection& ping) const {
  const auto& tag = ping.tag;
  if (!tag) return ping.flow == (ping_.flow + 1) % bench_.wire->raw.rotation.flows;
  const bool is_farewell = tag->warm_up && tag->frames_left;
  return ping_.tag && !tag->opening && !tag->after_loss && !is_farewell &&
         (tag->sequence == ping_.tag->sequence + 1 || ping_.tag->warm_up);
}

Wait Responder::await(Ticks& sent_at, Ticks slowest) {
  const TickRate rate = bench_.clock->rate();
  if (began_at_) reception_.set_time(sent_at);
  std::optional<Ticks> over_at;
  if (const auto silence = final_silence(sent_at)) {
    if (silence == Duration::zero()) return Wait::over;
    over_at = sent_at + rate.ticks(*silence + round_.gap) + Ticks{10 * slowest.count};
  }
  const Ticks given_up_at =
      began_at_ ? sent_at + rate.ticks(bench_.wire->patience()) : Ticks::never();

  bool has_ping = false;
  std::optional<std::uint64_t> peer_sent;
  spin_until(bench_, sent_at, std::min(over_at.value_or(given_up_at), given_up_at), [&] {
    peer_sent = bench_.pulse->peer_sent();
    has_ping = answered();
    return has_ping || peer_sent;
  });
  if (has_ping) return Wait::answered;
  if (peer_sent) reception_.end_after(*peer_sent);
  if (peer_sent || over_at || bench_.stop->raised()) return Wait::over;
  reception_.give_up();
  throw bench_.wire->silence(true);
}

std::optional<Duration> Responder::final_silence(Ticks now) const {
  if (!began_at_) return std::nullopt;
  if (reception_.knows_end()) {
    const auto to_come = static_cast<int>(reception_.frames_to_come());
    return to_come == 0 ? 0s : 1s + (2 * to_come * least_patience);
  }
  if (reception_.is_tagged()) return std::nullopt;
  // With no tags, the client's tries cannot be told from its pings, and its clock is not ours.
  const bool is_due = round_.timing
                          ? now + bench_.clock->rate().ticks(250ms) >=
                                *began_at_ + bench_.clock->rate().ticks(round_.timing->duration)
                          : reception_.is_complete();
  return is_due ? std::optional<Duration>(500ms) : std::nullopt;
}

void Responder::finish() const { reception_.check_count(); }

void Responder::add_to(Tally& tally) const {
  tally.sent = Count{.total = reception_.delivered()};
  tally.pings_lost = reception_.lost();
  tally.strays = bench_.wire->strays(reception_.foreign());
}

std::vector<FlowResult> Responder::flows(const Row& /*row*/) const {
  std::vector<FlowResult> results;
  if (!bench_.wire->raw.headers.has_ports()) return results;
  for (const FlowCount& count : reception_.flows())
    results.push_back({.flow = static_cast<std::uint32_t>(results.size()),
                       .count = count,
                       .delivered = count.messages});
  rank(results);
  return results;
}

}  // namespace perftest
