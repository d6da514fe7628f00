#include "backend/frames/frame_sender.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <utility>

namespace perftest {

namespace {

StreamKind kind_of(const StreamConfig& round) {
  if (!round.timing) return StreamKind::counted;
  return round.tests_overload ? StreamKind::overload : StreamKind::paced;
}

}  // namespace

FrameSender::FrameSender(const LoopContext& context, const StreamConfig& round)
    : context_(context),
      round_(round),
      outbox_(&*context.wire->outbox),
      meter_(context.clock->rate(), round.timing),
      pacer_(Pacer::of(round.pace, context.clock->rate())),
      kind_(kind_of(round)),
      flow_schedule_(context.wire->raw.flow_schedule),
      warms_up_(round.added_warm_up > 0),
      end_(round.added_warm_up * outbox_->lanes()) {}

void FrameSender::begin() {
  if (!warms_up_)
    start_run();
  else if (pacer_)
    pacer_->start(context_.clock->now());
}

void FrameSender::start_run() {
  warms_up_ = false;
  before_run_ = outbox_->added();
  next_ = 0;
  end_ = round_.timing ? no_limit : round_.iterations * outbox_->lanes();
  if (!round_.timing) flow_schedule_ = flow_schedule_.evened_for(end_);
  const Ticks now = context_.clock->now();
  if (pacer_) pacer_->start(now);
  if (pacer_) meter_.keep_to_bursts(pacer_->burst_ticks());
  delivery_ = DeliveryWatch::of(context_, round_, now);
  meter_.begin(now);
  meter_.may_open({.time = now}, 0);
}

bool FrameSender::step() {
  if (finished_) return false;
  const bool completed = outbox_->collect();
  if (completed) observe(context_.clock->now());
  return fill() || conclude() || completed;
}

void FrameSender::idle(Ticks now) {
  if (finished_) return;
  outbox_->check_progress(now);
  if (round_.timing || delivery_) observe(now);
}

void FrameSender::observe(Ticks now) {
  if (warms_up_) return;
  const Mark mark{.time = now, .messages = outbox_->completed() - before_run_};
  context_.progress->show_sent(mark.messages);
  context_.series->observe(now, mark.messages);
  meter_.observe(mark);
  meter_.may_open(mark, next_);
  if (delivery_) delivery_->observe(now, next_, mark.messages);
  if (end_ != no_limit || !meter_.is_over(now)) return;
  if (round_.endless)
    finished_ = true;
  else
    close_stream();
}

void FrameSender::next_period() {
  meter_.roll();
  finished_ = false;
}

void FrameSender::wind_up() {
  close_stream();
  finished_ = false;
  for (const Instant deadline = steady_now() + std::chrono::seconds(1);
       !finished_ && steady_now() < deadline;)
    step();
}

// Only the closing frames can tell the receiver that the time is up.
void FrameSender::close_stream() {
  end_ = next_ + (outbox_->carries_tags() ? Tag::closing_frames : 1);
  pacer_.reset();
  if (kind_ == StreamKind::overload && round_.role.peer == PeerKind::unknown)
    closing_since_ = context_.clock->now();
}

std::uint64_t FrameSender::due_at(Ticks now) {
  if (pacer_) return pacer_->due(now, next_, end_);
  if (!closing_since_) return end_;
  // A full queue on the path would drop them all at once, so the closing frames leave at
  // 0, 1, 2, 4 ... 64 ms.
  const auto milliseconds =
      static_cast<std::uint64_t>(context_.clock->rate().seconds(now - *closing_since_) * 1e3);
  const auto due = static_cast<std::uint64_t>(std::bit_width(milliseconds)) + 1;
  return outbox_->carries_tags() ? std::min(end_, end_ - Tag::closing_frames + due) : end_;
}

bool FrameSender::fill() {
  // Few enough that the other direction's frames do not pile up meanwhile.
  constexpr std::uint64_t most_at_once = 256;
  const Ticks now = pacer_ || closing_since_ ? context_.clock->now() : Ticks{};
  // A window's edge comes before the burst that is due at it.
  if (pacer_ && round_.timing) observe(now);
  const std::uint64_t due = due_at(now);
  const std::uint64_t allowed = delivery_ ? std::min(due, delivery_->allowed()) : due;
  const std::uint64_t first = next_;
  const std::uint32_t lanes = outbox_->lanes();
  for (const std::uint64_t last = std::min(allowed, first + most_at_once); next_ < last; ++next_) {
    const std::uint32_t flow = flow_schedule_.flow_of(next_);
    // A flow keeps to one QP, unless that would leave QPs idle.
    const std::uint64_t turn = flow_schedule_.flows >= lanes ? flow : next_ / round_.list.length;
    const auto lane = lanes == 1 ? 0 : static_cast<std::uint32_t>(turn % lanes);
    if (!outbox_->make_room(lane)) break;

    Tag tag{.sequence = next_,
            .flows = static_cast<std::uint16_t>(flow_schedule_.flows),
            .burst = static_cast<std::uint16_t>(flow_schedule_.burst_at(next_)),
            .warm_up = warms_up_,
            .kind = kind_};
    // Only within the last burst, as the receiver does not wait long after one of these.
    if ((due == end_ || closing_since_) && end_ - next_ <= Tag::closing_frames && !warms_up_)
      tag.frames_left = static_cast<std::uint8_t>(end_ - next_ - 1);
    outbox_->add(lane, flow, tag);
  }
  if (next_ >= allowed) outbox_->flush();
  return next_ != first;
}

// A counted window lasts until the kernel's queue is empty and the last burst has had its time.
bool FrameSender::conclude() {
  if (next_ != end_ || !outbox_->is_empty()) return false;
  const bool is_draining = context_.wire->port.is_sending();
  const Ticks now = context_.clock->now();
  if (is_draining && !drains_since_) drains_since_ = now;
  if (is_draining && now > *drains_since_ + context_.clock->rate().ticks(context_.wire->patience()))
    throw nothing_leaves(context_.wire->patience());
  if (is_draining || (pacer_ && now < pacer_->end_of(end_))) return false;

  if (warms_up_) {
    drains_since_.reset();
    start_run();
    return true;
  }
  if (drains_since_ || pacer_) meter_.close({.time = now, .messages = end_});
  return finished_ = true;
}

Count FrameSender::count(Ticks origin) const {
  Count count{.total = warms_up_ ? 0 : next_, .span = meter_.span(origin)};
  if (delivery_) delivery_->add_to(count);
  return count;
}

std::uint64_t FrameSender::sent_on(std::uint32_t flow) const {
  return warms_up_ ? 0 : flow_schedule_.share(flow, 0, next_);
}

}  // namespace perftest
