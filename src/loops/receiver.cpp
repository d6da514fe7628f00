#include "loops/receiver.h"

#include <fmt/format.h>

#include <utility>

#include "util/error.h"

namespace perftest {

Receiver::Receiver(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      round_(round),
      meter_(context.clock->rate(), round.timing),
      expected_(round.timing ? no_limit : round.iterations * context.lanes->qps.size()),
      running_(context.clock->rate()),
      reporter_(ArrivalReporter::of(context, round)),
      // perftest sends no word when its time is up.
      ends_by_own_clock_(round.role.peer != PeerKind::perftest_ng || round.endless),
      completions_(round.poll_batch) {
  if (round.credit_depth > 0) credits_.emplace(*context.lanes, round.credit_depth);
  if (round.per_port)
    meter_.tell_ports_apart([receives = context.receives] { return receives->second_half(); });
  context.receives->prime(round.message.bytes, round.list.layout,
                          round.timing ? no_limit : round.iterations);
}

// A path that is dead at first is then part of the window. When perftest starts is not known.
void Receiver::expect_from(Ticks start) {
  if (round_.timing && round_.role.peer == PeerKind::perftest_ng) meter_.begin(start);
}

bool Receiver::step() {
  const std::span<const ibv_wc> arrivals = poll(context_.lanes->recv_cq, completions_);
  if (arrivals.empty()) {
    meter_.found_nothing(arrived_);
    return false;
  }

  const Ticks now = context_.clock->now();

  for (const ibv_wc& arrival : arrivals) {
    check_status(arrival);
    if (context_.receives->belongs_to_round(arrival)) ++arrived_;
    context_.receives->replace(arrival);
    if (credits_) [[unlikely]]
      credits_->count(arrival.wr_id);
  }
  const bool emptied = arrivals.size() < completions_.size();
  meter_.found({.time = now, .messages = arrived_}, emptied);
  if (reporter_) [[unlikely]] {
    const Ticks before = std::exchange(last_reading_, now);
    emptied ? reporter_->emptied(before, now, arrived_) : reporter_->arrived(arrived_);
  }
  context_.progress->show_received(arrived_);
  if (!round_.role.sends) context_.series->observe(now, arrived_);
  quiet_since_.reset();
  finished_ = arrived_ >= expected_ || (ends_by_own_clock_ && meter_.is_over(now));
  return true;
}

void Receiver::idle(Ticks now) {
  if (reporter_) reporter_->emptied(now, context_.clock->now(), arrived_);
  if (finished_) return;
  const auto peer_sent = context_.progress->peer_sent();
  if (!round_.role.sends && arrived_ > 0 && !peer_sent) context_.series->observe(now, arrived_);
  if (round_.timing && meter_.silent({.time = now, .messages = arrived_}, peer_sent.has_value()))
    finished_ = ends_by_own_clock_ && meter_.is_over(now);
  if (peer_sent) judge_silence(now, *peer_sent);
}

void Receiver::judge_silence(Ticks now, std::uint64_t peer_sent) {
  const bool countable = !round_.timing || !round_.reliable || round_.drains;
  if (!countable || arrived_ >= peer_sent) {
    finished_ = true;
    return;
  }
  const Ticks running = running_.at(now);
  if (!quiet_since_) quiet_since_ = running;
  if (running < *quiet_since_ + context_.clock->rate().ticks(round_.straggler_time())) return;
  if (round_.reliable)
    throw Error(fmt::format("the peer ended after {} of {} messages", arrived_, expected_), {},
                "give the same --iters (-n) and --qp (-q) on both sides");
  finished_ = true;
}

void Receiver::next_period() {
  meter_.roll();
  finished_ = false;
}

Count Receiver::count(Ticks origin) const {
  return {.total = arrived_, .span = meter_.span(origin), .backlog = meter_.backlog()};
}

}  // namespace perftest
