#include "backend/frames/ping_responder.h"

#include <algorithm>
#include <cstdint>
#include <utility>

namespace perftest {

using namespace std::chrono_literals;

PingResponder::PingResponder(FramePort& port, const LoopContext& context,
                             const StreamConfig& config)
    : port_(&port),
      context_(context),
      config_(config),
      rx_(&*port.rx),
      tx_(&*port.tx),
      rx_state_(port.rx_config()),
      listening_since_(context.clock->now()),
      answers_(port.raw.flow_schedule.flows) {}

// The receive is replaced while the answer is in flight.
void PingResponder::send() {
  if (!port_->await_room()) return;
  port_->follow_peers_patterns();
  tx_->add(0, ping_.flow, reply_to(ping_.tag, context_, listening_since_));
  tx_->flush();
  rx_->replace(arrival_);
}

bool PingResponder::sent() const {
  port_->await_departure();
  return true;
}

bool PingResponder::answered() {
  tx_->collect();
  for (std::uint32_t polls = rx_->batch(); polls != 0 && rx_->poll_one(arrival_); --polls) {
    const Arrival arrival = rx_->open(arrival_);
    const RxState::Entry entry = rx_state_.admit(arrival.seen, arrival.size);
    if (entry == RxState::Entry::refused) {
      rx_->replace(arrival_);
      continue;
    }
    if (rx_state_.is_clients_ping(arrival.seen, entry)) ++answers_[arrival.seen.flow];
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

bool PingResponder::follows_last(const ClassifiedFrame& ping) const {
  const auto& tag = ping.tag;
  if (!tag) return ping.flow == (ping_.flow + 1) % port_->raw.flow_schedule.flows;
  const bool is_end_marker = tag->warm_up && tag->frames_left;
  return ping_.tag && !tag->opening && !tag->after_loss && !is_end_marker &&
         (tag->sequence == ping_.tag->sequence + 1 || ping_.tag->warm_up);
}

Answer PingResponder::await(Ticks& sent_at, Ticks slowest) {
  const TickRate rate = context_.clock->rate();
  if (began_at_) rx_state_.set_time(sent_at);
  std::optional<Ticks> over_at;
  if (const auto silence = final_silence(sent_at)) {
    if (silence == Duration::zero()) return Answer::round_over;
    over_at =
        sent_at + rate.ticks(*silence + config_.requests.think_time) + Ticks{10 * slowest.count};
  }
  const auto pause = began_at_ ? Duration::zero() : port_->pause_before(config_);
  const Ticks given_up_at =
      pause ? sent_at + rate.ticks(*pause + port_->timeout()) : Ticks::never();

  bool has_ping = false;
  std::optional<std::uint64_t> peer_sent;
  context_.wait->until(sent_at, std::min(over_at.value_or(given_up_at), given_up_at), [&] {
    peer_sent = context_.progress->peer_sent();
    has_ping = answered();
    return has_ping || peer_sent;
  });
  if (has_ping) return Answer::came;
  if (peer_sent) rx_state_.end_after(*peer_sent);
  if (peer_sent || over_at || context_.stop->raised()) return Answer::round_over;
  rx_state_.give_up();
  throw port_->silence(began_at_.has_value());
}

std::optional<Duration> PingResponder::final_silence(Ticks now) const {
  if (!began_at_) return std::nullopt;
  if (rx_state_.knows_end()) {
    const auto to_come = static_cast<int>(rx_state_.frames_to_come());
    return to_come == 0 ? 0s : 1s + (2 * to_come * LossTimer::least_timeout);
  }
  if (rx_state_.is_tagged()) return std::nullopt;
  // With no tags, the client's tries cannot be told from its pings, and its clock is not ours.
  const bool is_due = config_.timing
                          ? now + context_.clock->rate().ticks(250ms) >=
                                *began_at_ + context_.clock->rate().ticks(config_.timing->duration)
                          : rx_state_.is_complete();
  return is_due ? std::optional<Duration>(500ms) : std::nullopt;
}

void PingResponder::after_drain() const { rx_state_.check_count(); }

void PingResponder::add_to(SideCounts& counts) const {
  counts.sent = Count{.total = rx_state_.delivered()};
  counts.pings_lost = rx_state_.lost();
  counts.strays = port_->strays(rx_state_.foreign());
  if (!port_->raw.headers.has_ports()) return;
  counts.flows = rx_state_.flows();
  for (const std::uint64_t answers : answers_)
    counts.flow_ends.push_back({.sent = answers, .received = answers});
  port_->add_places(counts);
}

void PingResponder::add_to(Measurement& result, const SideCounts& local,
                           const SideCounts& remote) const {
  if (!config_.timing) result.messages = local.sent->total;
  result.strays = *local.strays + remote.strays.value_or(Strays{});
  if (!port_->raw.headers.has_ports()) return;
  for (const FlowCount& count : rx_state_.flows())
    result.flows.push_back({.flow = static_cast<std::uint32_t>(result.flows.size()),
                            .count = count,
                            .delivered = count.messages});
  rank(result.flows);
  add_directions(result, remote, local);
}

}  // namespace perftest
