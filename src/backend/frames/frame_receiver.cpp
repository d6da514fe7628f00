#include "backend/frames/frame_receiver.h"

#include <algorithm>

namespace perftest {
namespace {

using namespace std::chrono_literals;

Reflection depth_for(const Headers& own) {
  if (own.has_ports()) return Reflection::ports;
  return own.network == Network::none ? Reflection::macs : Reflection::addresses;
}

}  // namespace

FrameReceiver::FrameReceiver(FramePort& port, const LoopContext& context,
                             const StreamConfig& config)
    : Receiver(context, config),
      port_(&port),
      rx_state_(port.rx_config()),
      whole_run_(context.clock->rate(), std::nullopt),
      listening_since_(context.clock->now()),
      has_arrival_times_(port.device_port.arrival_clock() != ArrivalClock::poll) {
  if (port_->plan.workload.test.is_latency()) {
    response_ = Response::reply;
    answers_.resize(port.raw.flow_schedule.flows);
  }
  if (port_->raw.forwards) response_ = Response::reflection;
}

void FrameReceiver::expect_from(Ticks start) {
  if (!config_.role.leads) {
    if (const auto pause = port_->pause_before(config_))
      last_heard_ = running_.at(start) + context_.clock->rate().ticks(*pause);
    return;
  }
  last_heard_ = running_.at(start);
  if (!config_.timing && !step()) quiet_at_ = start;
}

void FrameReceiver::note_quiet(Ticks time) {
  if (config_.bidirectional && !config_.timing && rx_state_.delivered() == 0 && time != Ticks{})
    quiet_at_ = std::max(quiet_at_.value_or(time), time);
}

// It takes more at once than a sender adds, so that with both on one core nothing piles up.
bool FrameReceiver::step() {
  const std::size_t most_polls = 1 + (512 / port_->rx->batch());
  if (response_ != Response::none) port_->tx->collect();
  for (std::size_t polls = 0; polls < most_polls; ++polls) {
    const std::span<const ibv_wc> arrivals = port_->rx->poll();
    if (arrivals.empty()) {
      meter_.found_nothing(metered_);
      if (config_.timing) whole_run_.found_nothing(metered_);
      return polls > 0;
    }
    if (!take(arrivals)) break;
  }
  return true;
}

// Returns whether any frame belonged to the stream.
bool FrameReceiver::admit(std::span<const ibv_wc> arrivals, Ticks now) {
  const auto now_ns = has_arrival_times_
                          ? std::nullopt
                          : std::optional(context_.clock->rate().wrapping_nanoseconds(now));
  const bool is_over = is_finished_ && !config_.endless;
  bool heard = false;
  while (!arrivals.empty()) {
    if (steady_ && !is_over) {
      const auto [frames, bytes] = steady_->take(arrivals, rx_state_, now_ns);
      heard = heard || frames > 0;
      bytes_ += bytes;
      arrivals = arrivals.subspan(frames);
      if (arrivals.empty()) break;
    }
    const ibv_wc& completion = arrivals.front();
    heard =
        admit_one(port_->rx->checked(completion), now_ns.value_or(completion.imm_data)) || heard;
    arrivals = arrivals.subspan(1);
  }
  if (response_ != Response::none) port_->tx->flush();
  return heard;
}

bool FrameReceiver::admit_one(const RecvDone& completion, std::uint32_t arrival_ns) {
  const Arrival arrival = port_->rx->open(completion);
  const bool was_tagged = rx_state_.is_tagged();
  const RxState::Entry entry = is_finished_ && !config_.endless
                                   ? RxState::Entry::refused
                                   : rx_state_.admit(arrival.seen, arrival.size);
  if (rx_state_.is_tagged() != was_tagged) [[unlikely]] {
    meter_ = ArrivalMeter(context_.clock->rate(), config_.timing);
    whole_run_ = ArrivalMeter(context_.clock->rate(), std::nullopt);
    first_heard_ = Ticks::never();
    bytes_ = metered_ = 0;
  }
  if (entry == RxState::Entry::counted) {
    bytes_ += arrival.size;
    rx_state_.add_arrival(arrival.seen, arrival.qp_index, arrival_ns);
    if (response_ == Response::none) steady_ = SteadyReader::after(arrival, *port_->rx);
  }
  if (port_->tx && arrival.seen.frame_class == FrameClass::ours) answer(arrival, entry);
  port_->rx->replace(completion);
  return entry != RxState::Entry::refused;
}

bool FrameReceiver::take(std::span<const ibv_wc> arrivals) {
  const Ticks now = context_.clock->now();
  if (rx_state_.has_begun()) rx_state_.set_time(now);
  const bool heard = admit(arrivals, now);
  if (is_finished_ && !config_.endless) return false;

  const bool emptied = arrivals.size() < port_->rx->batch();
  if (emptied) note_quiet(last_reading_);
  report_arrivals(now, emptied, rx_state_.delivered());
  if (rx_state_.delivered_in_time() != metered_) count_arrivals(now, emptied);
  if (heard) {
    const Ticks running = running_.at(now);
    if (last_heard_ && running > *last_heard_)
      longest_silence_ = std::max(longest_silence_, running - *last_heard_);
    last_heard_ = running;
    has_fallen_silent_ = false;
    if (!has_settled_start_ &&
        (rx_state_.knows_end() || now > first_heard_ + context_.clock->rate().ticks(100ms)))
      settle_start();
    context_.progress->show_received(rx_state_.delivered());
    if (own_time_is_up(now)) end_by_own_clock();
    is_finished_ = is_finished_ || rx_state_.is_complete();
  } else {
    // A flood of strays must not put off the end.
    judge_silence(last_reading_);
  }
  last_reading_ = now;
  return !emptied;
}

void FrameReceiver::count_arrivals(Ticks now, bool emptied) {
  metered_ = rx_state_.delivered_in_time();
  last_counted_ = now;
  const Mark mark{.time = now, .messages = metered_};
  meter_.found(mark, emptied);
  if (!config_.role.leads && !config_.bidirectional) context_.series->observe(now, mark.messages);
  if (config_.timing) whole_run_.found(mark, emptied);
  first_heard_ = std::min(first_heard_, now);
}

double FrameReceiver::seconds_before_first() const {
  const std::uint64_t first = rx_state_.first_seen();
  if (last_counted_ <= first_heard_ || rx_state_.seen_end() <= first + 1) return 0;
  return context_.clock->rate().seconds(last_counted_ - first_heard_) * static_cast<double>(first) /
         static_cast<double>(rx_state_.seen_end() - first - 1);
}

// Frames before the first that came are lost, unless the stream was already flowing when this side
// began to listen. Then one came at once, and the sender must have started earlier.
void FrameReceiver::settle_start() {
  has_settled_start_ = true;
  if (rx_state_.first() == 0 || rx_state_.first() != rx_state_.first_seen()) return;
  const double waited =
      context_.clock->rate().seconds(first_heard_ - std::min(first_heard_, listening_since_));
  const double before = seconds_before_first();
  const double between_frames = before / static_cast<double>(rx_state_.first());
  has_joined_late_ = waited < 0.1 + (2 * between_frames) && (before == 0 || before > waited);
  if (!has_joined_late_) rx_state_.count_from_start();
}

void FrameReceiver::answer(const Arrival& arrival, RxState::Entry entry) {
  TxQueue& tx = *port_->tx;
  if (response_ == Response::reflection) {
    if (port_->await_room()) reflect(tx.add_copy(0, arrival.frame), depth_for(port_->raw.headers));
    return;
  }
  if (entry == RxState::Entry::refused) return;
  tx.learn_from(arrival.frame);
  port_->follow_peers_patterns();
  const auto& tag = arrival.seen.tag;
  if (response_ != Response::reply ||
      !(tag ? tag->wants_reply : ++since_reply_ == port_->raw.flow_schedule.burst))
    return;
  since_reply_ = 0;
  if (rx_state_.is_clients_ping(arrival.seen, entry)) ++answers_[arrival.seen.flow];
  if (port_->await_room()) tx.add(0, arrival.seen.flow, reply_to(tag, context_, listening_since_));
}

void FrameReceiver::idle(Ticks now) {
  report_silence(now, rx_state_.delivered());
  if (is_finished_) return;
  note_quiet(now);
  const auto peer_sent = context_.progress->peer_sent();
  if (config_.timing && !rx_state_.knows_end())
    meter_.silent({.time = now, .messages = metered_}, peer_sent.has_value());
  if (peer_sent && !rx_state_.knows_end()) {
    rx_state_.end_after(*peer_sent);
    last_heard_ = running_.at(now);
  }
  judge_silence(now);
}

// Our own sender says when it ends. So its stream is left early only if it goes on well beyond our
// time, or the loss of its last frames would hide.
bool FrameReceiver::own_time_is_up(Ticks now) const {
  const bool awaits_end = rx_state_.is_tagged() && !config_.endless;
  const Ticks grace = awaits_end ? context_.clock->rate().ticks(250ms) : Ticks{};
  return ends_by_own_clock_ && meter_.is_over(now - std::min(now, grace));
}

void FrameReceiver::end_by_own_clock() {
  if (!has_settled_start_) settle_start();
  if (!config_.endless) rx_state_.stop_here();
  is_finished_ = config_.endless || !rx_state_.is_tagged() || rx_state_.is_complete();
}

void FrameReceiver::conclude() {
  if (port_->tx) port_->await_departure();
  rx_state_.check_count();
  if (config_.bidirectional && response_ == Response::none && was_cut_short())
    throw Error("the peer's stream ended before this side's",
                "the two directions' rates do not add up",
                "give the same --duration (-D) on both sides");
}

void FrameReceiver::add_to(SideCounts& counts, Ticks origin) const {
  counts.size_bytes = size_bytes();
  counts.received = count(origin);
  counts.flows = rx_state_.flows();
  counts.stopped_at = stopped_at();
  if (port_->raw.size_mix) counts.received->bytes = bytes_;
  if (!port_->raw.headers.has_ports()) return;
  for (std::uint32_t flow = 0; flow < counts.flows.size(); ++flow) {
    FlowEnd& end = counts.flow_ends.emplace_back(
        FlowEnd{.received = counts.flows[flow].messages, .jitter_ns = rx_state_.jitter_ns(flow)});
    if (response_ == Response::reply) end.sent = end.received = answers_[flow];
  }
  port_->add_places(counts);
}

void FrameReceiver::judge_silence(Ticks now) {
  if (!last_heard_) return;
  const TickRate rate = context_.clock->rate();
  const Ticks running = running_.at(now);
  const auto lasted = [&](Duration time) { return running > *last_heard_ + rate.ticks(time); };
  const bool is_quiet = lasted(raw_straggler_time);
  if (rx_state_.knows_end()) {
    if (is_quiet) rx_state_.stop_waiting();
    is_finished_ = rx_state_.is_complete() || is_quiet;
    return;
  }
  has_fallen_silent_ = lasted(250ms + port_->raw.longest_pause()) &&
                       running > *last_heard_ + Ticks{4 * longest_silence_.count};
  // After a longer silence, only another frame shows that the path outlived the run.
  const bool ran_to_its_time = (!rx_state_.is_tagged() || config_.endless) && own_time_is_up(now) &&
                               !lasted(250ms + port_->raw.longest_pause());
  // An overloaded path has dropped the closing frames too, but it delivered until the end.
  const bool lost_only_closing = is_quiet && rx_state_.kind() == StreamKind::overload &&
                                 !config_.endless && rx_state_.lost() > Tag::closing_frames &&
                                 meter_.is_over(last_counted_ + rate.ticks(20ms));
  if (ran_to_its_time || lost_only_closing) {
    end_by_own_clock();
  } else if (lasted(port_->timeout())) {
    if (!has_settled_start_) settle_start();
    rx_state_.give_up();
    // The closing frames may have been among those that this side's kernel dropped.
    is_finished_ = rx_state_.lacks_at_most(port_->strays().dropped_from_ring.value_or(0));
    if (is_finished_) return;
    throw port_->silence(rx_state_.has_begun());
  }
}

std::optional<double> FrameReceiver::stopped_at() const {
  if (!config_.endless || !has_fallen_silent_ || !rx_state_.is_tagged() || rx_state_.knows_end() ||
      is_finished_)
    return std::nullopt;
  return context_.clock->rate().seconds(last_counted_ - std::min(last_counted_, first_heard_));
}

bool FrameReceiver::was_cut_short() const {
  if (!config_.timing || config_.endless || !rx_state_.knows_end() ||
      first_heard_ == Ticks::never())
    return false;
  const Timing timing = *config_.timing;
  const Duration span = timing.duration - (2 * timing.margin);
  // The two clocks started a little apart.
  const Duration leeway = std::min<Duration>(std::max<Duration>(span / 10, 250ms), span / 2) +
                          port_->raw.longest_pause();
  const TickRate rate = context_.clock->rate();
  return last_counted_ + rate.ticks(leeway) < first_heard_ + rate.ticks(timing.margin + span);
}

Count FrameReceiver::count(Ticks origin) const {
  Count count{.total = rx_state_.delivered(),
              .span = (was_cut_short() ? whole_run_ : meter_).span(origin),
              .backlog = meter_.backlog()};
  const TickRate rate = context_.clock->rate();
  // The time in which the first frames were lost is part of the run.
  if (count.span && !config_.endless && !has_joined_late_ && response_ == Response::none) {
    const double margin =
        config_.timing && !was_cut_short() ? in_seconds(config_.timing->margin) : 0;
    count.span->seconds += std::max(0.0, seconds_before_first() - margin);
  }
  // A counted sum needs every frame and its time. No peer tells that, but all came after the last
  // quiet. A server that was not running as they came cannot say when that was.
  if (quiet_at_ && count.total > 0 &&
      (config_.role.leads || first_heard_ < *quiet_at_ + rate.ticks(1ms))) {
    count.span = {.messages = count.total,
                  .opened_at = rate.seconds(*quiet_at_ - std::min(origin, *quiet_at_)),
                  .seconds = rate.seconds(last_counted_ - *quiet_at_)};
  }
  return count;
}

std::uint32_t FrameReceiver::size_bytes() const {
  const std::uint64_t frames = rx_state_.delivered();
  if (response_ != Response::reflection || frames == 0) return config_.message.bytes;
  return static_cast<std::uint32_t>((bytes_ + (frames / 2)) / frames);
}

}  // namespace perftest
