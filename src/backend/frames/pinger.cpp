#include "backend/frames/pinger.h"

#include <algorithm>
#include <utility>

namespace perftest {

Pinger::Pinger(FramePort& port, const LoopContext& context, const StreamConfig& config)
    : port_(&port),
      context_(context),
      config_(config),
      rx_(&*port.rx),
      tx_(&*port.tx),
      flow_schedule_(port.raw.flow_schedule),
      flow_stats_(port.raw, context.clock->rate()),
      warm_up_left_(config.added_warm_up),
      left_(config.timing ? no_limit : config.iterations),
      awaited_{.flows = static_cast<std::uint16_t>(flow_schedule_.flows),
               .warm_up = warm_up_left_ > 0,
               .wants_reply = true} {}

// The first ping is `await`'s to send, as it may take several tries. So is the one after a pause.
void Pinger::send() {
  if (handshake_ && left_ != 0 && !wants_reprobe()) send_next(false);
}

// The last pings of a counted run tell the peer that it is over, so probes must come before them.
bool Pinger::wants_reprobe() const {
  return left_ == Tag::closing_frames && !has_reprobed_ && warm_up_left_ == 0 &&
         handshake_->is_tagged && flow_stats_.can_tell_speed(config_.iterations - left_);
}

// A peer that echoes no tags would count the probes, so there the samples alone must do.
void Pinger::reprobe() {
  has_reprobed_ = true;
  record_answer();
  const SlowSuspects suspects = flow_stats_.slow_suspects();
  if (handshake_->is_tagged)
    flow_stats_.name_slow(confirm_slow_flows(*port_, context_, suspects));
  else
    flow_stats_.name_slow(flow_stats_.steadily_slow(suspects));
}

void Pinger::after_run() {
  if (!handshake_) return;
  record_answer();
  // Those that were not waited for may yet be answered, if only too late.
  const Ticks now = context_.clock->now();
  if (flow_stats_.has_skipped())
    context_.wait->until(now, now + Ticks{3 * handshake_->loss_timeout.count}, [&] {
      if (!rx_->poll_one(arrival_)) return false;
      static_cast<void>(is_answer(rx_->open(arrival_).seen));
      rx_->replace(arrival_);
      return !flow_stats_.has_skipped();
    });
  if (!has_reprobed_ && (config_.timing || !handshake_->is_tagged) && !flow_stats_.stopped_at(0))
    reprobe();
}

void Pinger::send_next(bool has_paused) {
  Tag tag = awaited_;
  tag.warm_up = warm_up_left_ > 0;
  if (awaited_.warm_up && !tag.warm_up) next_ = 0;
  tag.sequence = next_++;
  tag.after_loss = after_loss_ || has_paused;
  if (tag.warm_up)
    --warm_up_left_;
  else if (--left_ < Tag::closing_frames)
    tag.frames_left = static_cast<std::uint8_t>(left_);
  post(tag);
}

// The last answer is recorded while this ping is in flight.
void Pinger::post(const Tag& tag) {
  if (!port_->await_room()) return;
  tx_->add(0, flow_schedule_.flow_of(tag.sequence), tag);
  tx_->flush();
  record_answer();
  awaited_ = tag;
  is_awaiting_ = true;
}

void Pinger::record_answer() {
  if (!std::exchange(has_unrecorded_answer_, false)) return;
  rx_->replace(arrival_);
  flow_stats_.answered(answered_);
  flow_stats_.enter(awaited_);
}

bool Pinger::sent() const {
  port_->await_departure();
  return true;
}

bool Pinger::answered() {
  if (!is_awaiting_) return false;
  tx_->collect();
  for (std::uint32_t polls = rx_->batch(); polls != 0 && rx_->poll_one(arrival_); --polls) {
    if (!is_answer(rx_->open(arrival_).seen)) {
      rx_->replace(arrival_);
      continue;
    }
    answered_ = awaited_.sequence;
    is_awaiting_ = false;
    gives_sample_ = !std::exchange(after_loss_, false) || handshake_->is_tagged;
    has_unrecorded_answer_ = true;
    if (gives_sample_) [[likely]]
      return true;

    // With no tag, this may be the lost ping's answer. The next ping waits for the other to pass.
    record_answer();
    const Ticks now = context_.clock->now();
    if (context_.wait->until(now, now + Ticks{handshake_->loss_timeout.count / 4},
                             [&] { return rx_->poll_one(arrival_); }))
      rx_->replace(arrival_);
    return true;
  }
  return false;
}

bool Pinger::is_answer(const ClassifiedFrame& seen) {
  if (seen.frame_class != FrameClass::ours) return false;
  if (!seen.tag) {
    if (handshake_->is_tagged) ++rx_->strays().foreign;
    return !handshake_->is_tagged;
  }
  handshake_->is_tagged = true;
  if (seen.tag->opening) return false;
  const std::uint64_t sequence = seen.tag->sequence;
  if (is_awaiting_ && sequence == awaited_.sequence && seen.tag->warm_up == awaited_.warm_up)
    return true;
  if (sequence < next_ && flow_stats_.enter(*seen.tag) && !flow_stats_.take_back_loss(sequence))
    flow_stats_.came_late(sequence);
  return false;
}

Answer Pinger::await(Ticks& sent_at, Ticks slowest) {
  if (!handshake_) return open(sent_at);
  if (!is_awaiting_ && wants_reprobe()) {
    reprobe();
    sent_at = context_.clock->now();
    send_next(true);
  }
  if (!is_awaiting_) return Answer::round_over;
  if (!after_loss_) silent_since_ = sent_at;
  flow_stats_.set_time(sent_at);
  if (handshake_->is_tagged && !awaited_.warm_up &&
      !flow_stats_.is_worth_waiting_for(awaited_.sequence)) {
    flow_stats_.skip(awaited_.sequence);
    is_awaiting_ = false;
    after_loss_ = true;
    return Answer::lost;
  }
  const TickRate rate = context_.clock->rate();
  const Ticks lost_at = sent_at + loss_timer_->timeout(slowest);
  const Ticks given_up_at = std::max(silent_since_ + rate.ticks(port_->timeout()),
                                     sent_at + rate.ticks(LossTimer::least_timeout));
  if (context_.wait->until(sent_at, std::min(lost_at, given_up_at), [&] { return answered(); }))
    return Answer::came;
  if (context_.stop->raised()) return Answer::round_over;

  // perftest's responder leaves a timed run by its own clock, which started first.
  if (config_.timing && !handshake_->is_tagged && !after_loss_ &&
      lost_at >= handshake_->answered_at + rate.ticks(config_.timing->duration))
    return Answer::round_over;
  const Answer outcome = lose();
  if (given_up_at <= lost_at) throw port_->silence(true);
  return outcome;
}

Answer Pinger::lose() {
  flow_stats_.lose(awaited_.sequence);
  is_awaiting_ = false;
  after_loss_ = true;
  if (tx_->carries_tags() && !handshake_->is_tagged)
    throw Error("a ping was lost",
                "the peer echoes no tags, and upstream perftest cannot go on after that");
  return Answer::lost;
}

Answer Pinger::open(Ticks& sent_at) {
  handshake_ = shake_hands(*port_, context_, config_);
  if (!handshake_) return Answer::round_over;
  flow_stats_.open(*handshake_);
  loss_timer_.emplace(handshake_->loss_timeout, Ticks::never());
  sent_at = handshake_->sent_at;
  gives_sample_ = handshake_->gives_sample;
  next_ = handshake_->next;
  answered_ = awaited_.sequence = next_ - 1;
  flow_stats_.enter(awaited_);
  std::uint64_t& left = awaited_.warm_up ? warm_up_left_ : left_;
  left -= std::min(left, next_ - handshake_->first);
  if (!awaited_.warm_up) first_ = handshake_->first;
  return Answer::came;
}

// No ping of a timed run knew that it was the last, so one more frame says so.
void Pinger::after_drain() {
  record_answer();
  if (!config_.timing || config_.role.peer != PeerKind::unknown || !handshake_ ||
      !handshake_->is_tagged)
    return;
  constexpr std::uint64_t most_tries = 4;
  for (std::uint64_t tries = 0; tries < most_tries && port_->await_room(); ++tries) {
    const Tag end_marker{.sequence = next_,
                         .flows = awaited_.flows,
                         .warm_up = true,
                         .wants_reply = true,
                         .frames_left = 0};
    tx_->add(0, flow_schedule_.flow_of(answered_ + tries), end_marker);
    tx_->flush();
    const Ticks now = context_.clock->now();
    const auto echoed = [&] {
      if (!rx_->poll_one(arrival_)) return false;
      const bool is_echo = rx_->open(arrival_).seen.tag == end_marker;
      rx_->replace(arrival_);
      return is_echo;
    };
    if (context_.wait->until(now, now + handshake_->loss_timeout, echoed) ||
        context_.stop->raised())
      break;
  }
  port_->await_departure();
}

void Pinger::add_to(SideCounts& counts) const {
  counts.sent = Count{.total = end() - first_};
  counts.pings_lost = flow_stats_.lost();
  counts.stopped_at = flow_stats_.stopped_at(0);
  counts.strays = port_->strays();
  counts.flow_ends = flow_stats_.flow_ends();
  port_->add_places(counts);
}

void Pinger::add_to(Measurement& result, const SideCounts& local, const SideCounts& remote) const {
  if (!config_.timing) result.messages = local.sent->total;
  result.strays = *local.strays + remote.strays.value_or(Strays{});
  result.flows = flow_stats_.flows(first_, end(), result.latency);
  add_directions(result, local, remote);
  add_duplicated_pings(result, remote);
}

}  // namespace perftest
