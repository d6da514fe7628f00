#include "loops/raw/frame_receiver.h"

#include <algorithm>

namespace perftest {
namespace {

using namespace std::chrono_literals;

Reflection depth_for(const Headers& own) {
  if (own.has_ports()) return Reflection::ports;
  return own.network == Network::none ? Reflection::macs : Reflection::addresses;
}

}  // namespace

FrameReceiver::FrameReceiver(const Bench& bench, const Round& round)
    : bench_(bench),
      round_(round),
      wire_(bench.wire),
      reception_(wire_->forecast()),
      meter_(bench.clock->rate(), round.timing),
      whole_run_(bench.clock->rate(), std::nullopt),
      ends_by_own_clock_(round.role.peer == PeerKind::unknown || round.repeats),
      completions_(wire_->inbox->batch()) {
  if (wire_->plan.workload.test.is_latency()) answer_ = Answer::reply;
  if (wire_->raw.forwards) answer_ = Answer::reflection;
}

void FrameReceiver::expect_from(Ticks start) {
  last_heard_ = start;
  if (!round_.timing && !step()) quiet_at_ = start;
}

void FrameReceiver::note_quiet(Ticks time) {
  if (quiet_at_ && reception_.delivered() == 0) quiet_at_ = std::max(*quiet_at_, time);
}

// It takes more at once than a sender adds, so that with both on one core nothing piles up.
bool FrameReceiver::step() {
  const std::size_t most_polls = 1 + (512 / completions_.size());
  if (answer_ != Answer::none) wire_->outbox->collect();
  for (std::size_t polls = 0; polls < most_polls; ++polls) {
    const std::span<const ibv_wc> arrivals = poll(wire_->inbox->completions(), completions_);
    if (arrivals.empty()) {
      meter_.found_nothing(reception_.delivered());
      if (round_.timing) whole_run_.found_nothing(reception_.delivered());
      return polls > 0;
    }
    if (!take(arrivals)) break;
  }
  return true;
}

bool FrameReceiver::take(std::span<const ibv_wc> arrivals) {
  const Ticks now = bench_.clock->now();
  bool heard = false;
  for (const ibv_wc& completion : arrivals) {
    const Arrival arrival = wire_->inbox->open(completion);
    const bool was_tagged = reception_.is_tagged();
    const Reception::Entry entry = finished_ && !round_.repeats
                                       ? Reception::Entry::refused
                                       : reception_.admit(arrival.seen, arrival.size);
    if (reception_.is_tagged() != was_tagged) [[unlikely]] {
      meter_ = ArrivalMeter(bench_.clock->rate(), round_.timing);
      whole_run_ = ArrivalMeter(bench_.clock->rate(), std::nullopt);
      first_heard_ = Ticks::never();
      bytes_ = 0;
    }
    if (entry == Reception::Entry::counted) bytes_ += arrival.size;
    heard = heard || entry != Reception::Entry::refused;
    if (wire_->outbox && arrival.seen.fit == Fit::ours) answer(arrival, entry);
    wire_->inbox->replace(completion);
  }
  if (answer_ != Answer::none) wire_->outbox->flush();
  if (finished_ && !round_.repeats) return false;

  const bool emptied = arrivals.size() < wire_->inbox->batch();
  if (emptied) note_quiet(last_reading_);
  if (reception_.delivered() > 0) count_arrivals(now, emptied);
  if (heard) {
    last_heard_ = last_counted_ = now;
    bench_.pulse->show_received(reception_.delivered());
    if (ends_by_own_clock_ && meter_.is_over(now)) end_by_own_clock();
    finished_ = finished_ || reception_.is_complete();
  } else {
    // A flood of strays must not put off the end.
    judge_silence(last_reading_);
  }
  last_reading_ = now;
  return !emptied;
}

void FrameReceiver::count_arrivals(Ticks now, bool emptied) {
  const Mark mark{.time = now, .messages = reception_.delivered()};
  meter_.found(mark, emptied);
  if (!round_.role.leads && !round_.bidirectional) bench_.series->observe(now, mark.messages);
  if (round_.timing) whole_run_.found(mark, emptied);
  first_heard_ = std::min(first_heard_, now);
}

void FrameReceiver::answer(const Arrival& arrival, Reception::Entry entry) {
  Outbox& outbox = *wire_->outbox;
  if (answer_ == Answer::reflection) {
    if (await_room(bench_))
      reflect(outbox.add_copy(0, arrival.frame), depth_for(wire_->raw.headers));
    return;
  }
  if (entry == Reception::Entry::refused) return;
  outbox.learn_from(arrival.frame);
  const auto& tag = arrival.seen.tag;
  if (answer_ != Answer::reply ||
      !(tag ? tag->wants_reply : ++since_reply_ == wire_->raw.rotation.burst))
    return;
  since_reply_ = 0;
  if (await_room(bench_)) outbox.add(0, arrival.seen.flow, tag);
}

void FrameReceiver::idle(Ticks now) {
  if (finished_) return;
  note_quiet(now);
  const auto peer_sent = bench_.pulse->peer_sent();
  if (round_.timing && !reception_.knows_end())
    meter_.silent({.time = now, .messages = reception_.delivered()}, peer_sent.has_value());
  if (peer_sent && !reception_.knows_end()) {
    reception_.end_after(*peer_sent);
    last_heard_ = now;
  }
  judge_silence(now);
}

void FrameReceiver::end_by_own_clock() {
  if (!round_.repeats) reception_.stop_here();
  finished_ = round_.repeats || !reception_.is_tagged() || reception_.is_complete();
}

void FrameReceiver::next_period() {
  meter_.roll();
  finished_ = false;
}

void FrameReceiver::judge_silence(Ticks now) {
  if (!last_heard_) return;
  const auto lasted = [&](Duration time) {
    return now > *last_heard_ + bench_.clock->rate().ticks(time);
  };
  if (reception_.knows_end()) {
    // Stragglers from a slower path get this long.
    finished_ = reception_.is_complete() || lasted(1s);
  } else if (ends_by_own_clock_ && meter_.is_over(now) &&
             !lasted(250ms + wire_->raw.longest_gap())) {
    // After a longer silence, only another frame shows that the path outlived the run.
    end_by_own_clock();
  } else if (lasted(wire_->patience())) {
    reception_.give_up();
    throw wire_->silence(reception_.has_begun());
  }
}

bool FrameReceiver::was_cut_short() const {
  if (!round_.timing || round_.repeats || !reception_.knows_end() || first_heard_ == Ticks::never())
    return false;
  const Timing timing = *round_.timing;
  const Duration window = timing.duration - (2 * timing.margin);
  // The two clocks started a little apart.
  const Duration leeway = std::min<Duration>(std::max<Duration>(window / 10, 250ms), window / 2) +
                          wire_->raw.longest_gap();
  const TickRate rate = bench_.clock->rate();
  return last_counted_ + rate.ticks(leeway) < first_heard_ + rate.ticks(timing.margin + window);
}

Count FrameReceiver::count(Ticks origin) const {
  Count count{.total = reception_.delivered(),
              .window = (was_cut_short() ? whole_run_ : meter_).window(origin)};
  // Most frames came at once. No peer will tell their time, but they came after the last quiet.
  if (quiet_at_ && count.total > 0 && (!count.window || count.window->messages < count.total / 2)) {
    const TickRate rate = bench_.clock->rate();
    count.window = {.messages = count.total,
                    .opened_at = rate.seconds(*quiet_at_ - std::min(origin, *quiet_at_)),
                    .seconds = rate.seconds(last_counted_ - *quiet_at_)};
  }
  return count;
}

std::uint32_t FrameReceiver::size_bytes() const {
  const std::uint64_t frames = reception_.delivered();
  if (answer_ != Answer::reflection || frames == 0) return round_.message.bytes;
  return static_cast<std::uint32_t>((bytes_ + (frames / 2)) / frames);
}

}  // namespace perftest
