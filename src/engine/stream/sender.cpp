#include "engine/stream/sender.h"

#include <algorithm>
#include <utility>

namespace perftest {

Sender::Sender(const LoopContext& context, const StreamConfig& config, std::uint64_t messages,
               std::unique_ptr<Transmitter> transmitter)
    : context_(context),
      config_(config),
      transmitter_(std::move(transmitter)),
      limit_(messages, config.timing, context.clock->rate()),
      pacer_(Pacer::of(config.send.pace, context.clock->rate())),
      meter_(context.clock->rate(), config.timing) {
  if (config.counts_ports)
    meter_.tell_ports_apart([this] { return transmitter_->completed_on_second_half(); });
}

void Sender::begin() {
  has_begun_ = true;
  const Ticks now = context_.clock->now();
  delivery_ = DeliveryWatch::of(context_, config_, now);
  is_throttled_ = pacer_ || (delivery_ && delivery_->has_credits());
  if (pacer_) {
    meter_.keep_to_bursts(pacer_->burst_ticks());
    pacer_->start(now);
  }
  meter_.begin(now);
  meter_.may_open({.time = now}, 0);
  if (!is_warm_up_) context_.series->observe(now, 0);
  posted_ += transmitter_->post(allowance());
}

bool Sender::step() {
  const bool has_completed = collect();
  const std::uint64_t posted = transmitter_->post(allowance());
  posted_ += posted;
  if (completed_ == posted_ || is_closed_) [[unlikely]]
    conclude();
  return has_completed || posted != 0;
}

[[gnu::always_inline]] inline Allowance Sender::allowance() {
  Allowance allowance{.messages = no_limit, .rest_is_due = true};
  if (!is_throttled_) [[likely]]
    return allowance;
  if (pacer_) {
    const Ticks now = context_.clock->now();
    // An edge of the measured span must be passed before the burst that is due at it.
    if (limit_.is_timed()) observe(now);
    const std::uint64_t due = pacer_ ? pacer_->due(now, posted_, limit_.count()) : no_limit;
    allowance = {.messages = due - std::min(due, posted_), .rest_is_due = due >= limit_.count()};
  }
  if (delivery_) {
    const std::uint64_t allowed = delivery_->allowed();
    allowance.messages = std::min(allowance.messages, allowed - std::min(allowed, posted_));
  }
  return allowance;
}

bool Sender::collect() {
  const std::uint64_t completed = transmitter_->collect();
  if (completed == 0) return false;
  completed_ += completed;
  observe(context_.clock->now());
  return true;
}

// This comes before the posts that the completions make room for.
void Sender::observe(Ticks now) {
  const Mark mark{.time = now, .messages = completed_};
  meter_.observe(mark);
  meter_.may_open(mark, posted_);
  if (is_warm_up_) [[unlikely]]
    return;
  context_.progress->show_sent(completed_);
  context_.series->observe(now, completed_);
  if (delivery_) [[unlikely]] {
    // Unsignalled messages have left too, once nothing before them awaits its completion.
    const bool all_have_left = delivery_->holds_back(posted_) && !transmitter_->awaits_completion();
    delivery_->observe(now, posted_, all_have_left ? posted_ : completed_);
  }
  if (meter_.is_over(now) && !is_closed_) [[unlikely]] {
    if (config_.endless)
      is_finished_ = true;
    else if (!delivery_ || delivery_->may_close(now, posted_))
      close();
    else
      is_throttled_ = true;
  }
}

void Sender::close() {
  is_closed_ = true;
  is_finished_ = false;
  completed_at_close_ = completed_;
  pacer_.reset();
  transmitter_->close();
}

void Sender::conclude() {
  if (is_finished_) return;
  if (is_closed_ && !config_.send.drains) {
    // Upstream perftest posts no more receives after its own deadline. Loss can be counted only
    // once all has left. On a reliable path, one more completion shows that the path outlived the
    // round, and the others are not worth the wait.
    is_finished_ = config_.faces_upstream() ||
                   (config_.reliable && completed_ > completed_at_close_) ||
                   !transmitter_->awaits_completion();
    return;
  }
  if (completed_ != posted_ || !transmitter_->has_posted_all()) return;
  // A counted span lasts until the messages have left the host, and the last burst has had its
  // time.
  const Ticks now = context_.clock->now();
  const bool is_flushing = transmitter_->is_flushing(now);
  was_flushing_ = was_flushing_ || is_flushing;
  if (is_flushing || (pacer_ && now < pacer_->end_of(posted_))) return;
  if (was_flushing_ || pacer_) meter_.close({.time = now, .messages = completed_});
  is_finished_ = true;
}

void Sender::idle(Ticks now) {
  transmitter_->idle(now);
  observe(now);
}

Ticks Sender::wake_at(Ticks now) const {
  Ticks time = Ticks::never();
  if (transmitter_->waits_without_event() || (delivery_ && delivery_->holds_back(posted_)))
    time = now + context_.clock->rate().ticks(WaitPolicy::credit_interval);
  if (!pacer_) return time;
  // If the next burst is already due, the sender waits for room or for credits instead.
  const Ticks due = pacer_->end_of(posted_);
  return due > now || completed_ == posted_ ? std::min(time, due) : time;
}

void Sender::next_period() {
  meter_.roll();
  is_finished_ = false;
}

Count Sender::count(Ticks origin) const {
  Count count{.total = posted_, .span = meter_.span(origin), .by_qp = transmitter_->posted_by_qp()};
  if (delivery_) delivery_->add_to(count);
  if (const auto& pace = config_.send.pace;
      pace && count.span && count.span->per_second() >= 0.95 * pace->per_second)
    count.paced_burst = pace->burst;
  return count;
}

}  // namespace perftest
