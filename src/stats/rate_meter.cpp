#include "stats/rate_meter.h"

#include <cmath>

namespace perftest {
namespace {

PeakFinder peak_finder(TickRate rate) {
  return PeakFinder(rate.ticks(std::chrono::milliseconds(1)));
}

}  // namespace

RateMeter::RateMeter(TickRate rate, std::optional<Timing> timing)
    : rate_(rate), timing_(timing), peak_(peak_finder(rate)) {}

void RateMeter::begin(Ticks now) {
  began_at_ = now;
  if (!timing_) return;
  if (!first_) last_.time = now;
  const Edges edges = timing_->edges_from(now, rate_);
  period_ends_at_ = edges.ends_at;
  margin_ends_at_ = on_a_burst(edges.opens_at, now);
  closes_at_ = on_a_burst(edges.closes_at, margin_ends_at_ + Ticks{2});
  // A burst may take longer than the run. The span then holds its whole time, with no wait for
  // it.
  ends_at_ = timing_->is_period ? std::max(period_ends_at_, closes_at_) : period_ends_at_;
  next_edge_ = margin_ends_at_;
}

// A stall across an edge must not move the span, so the count there is interpolated.
Mark RateMeter::at_edge(Ticks edge, Mark reading) const {
  if (reading.time <= edge + rate_.ticks(std::chrono::milliseconds(1)) || last_.time > edge)
    return reading;
  const double share = static_cast<double>((edge - last_.time).count) /
                       static_cast<double>((reading.time - last_.time).count);
  return {.time = edge,
          .messages = last_.messages +
                      static_cast<std::uint64_t>(std::round(
                          share * static_cast<double>(reading.messages - last_.messages)))};
}

void RateMeter::pass_edge(Mark mark) {
  if (!std::exchange(has_passed_margin_, true)) {
    const Mark edge = at_edge(margin_ends_at_, mark);
    missed_ = {.time = mark.time - edge.time, .messages = mark.messages - edge.messages};
    if (mark.time >= closes_at_ && opens_at_ != Ticks::never()) first_ = edge;
  }
  next_edge_ = std::min(closes_at_, ends_at_);
  if (mark.time < next_edge_) return;
  // The periods of an endless run adjoin, so each ends where it was read.
  if (timing_->is_period)
    close(mark);
  else
    close(mark.time < closes_at_ ? Mark{closes_at_, mark.messages} : at_edge(closes_at_, mark));
}

Ticks RateMeter::on_a_burst(Ticks time, Ticks earliest) const {
  if (burst_ticks_ < 4) return time;
  const auto bursts = [&](Ticks by) {
    return static_cast<double>((by - began_at_).count) / burst_ticks_;
  };
  const double ticks =
      std::max(std::floor(bursts(time)), std::ceil(bursts(earliest))) * burst_ticks_;
  return began_at_ + Ticks{static_cast<std::uint64_t>(
                         std::min(ticks, static_cast<double>(Ticks::never().count)))};
}

void RateMeter::open(Mark mark) {
  first_ = last_ = mark;
  if (mark.time >= margin_ends_at_ + missed_.time)
    first_ = {.time = mark.time - missed_.time, .messages = mark.messages - missed_.messages};
  if (count_second_port_) second_port_first_ = count_second_port_();
  peak_ = peak_finder(rate_);
  opens_at_ = mark.time < margin_ends_at_ ? margin_ends_at_ : Ticks::never();
}

// The span closes at this reading, not at the last completion, so that a stall at the end counts.
void RateMeter::close(Mark mark) {
  if (std::exchange(closed_, true)) return;
  last_ = mark;
  if (count_second_port_) second_port_last_ = count_second_port_();
  opens_at_ = Ticks::never();
}

void RateMeter::roll() {
  first_ = last_;
  second_port_first_ = second_port_last_;
  peak_ = peak_finder(rate_);
  closed_ = false;
  // After a long stall, the periods that were missed are not made up.
  const Ticks period = rate_.ticks(timing_->duration);
  period_ends_at_ = period_ends_at_ + period > last_.time + Ticks{period.count / 2}
                        ? period_ends_at_ + period
                        : last_.time + period;
  next_edge_ = closes_at_ = ends_at_ = on_a_burst(period_ends_at_, last_.time + Ticks{2});
}

std::optional<MeasuredSpan> RateMeter::span(Ticks origin) const {
  if (!first_ || last_.time <= first_->time) return std::nullopt;
  const Ticks end = closed_ ? last_.time : on_a_burst(last_.time, last_.time);
  MeasuredSpan span{.messages = last_.messages - first_->messages,
                    .opened_at = rate_.seconds(first_->time - std::min(origin, first_->time)),
                    .seconds = rate_.seconds(std::max(end, last_.time) - first_->time)};
  if (count_second_port_ && span.messages > 0)
    span.second_port_share =
        static_cast<double>((closed_ ? second_port_last_ : count_second_port_()) -
                            second_port_first_) /
        static_cast<double>(span.messages);
  // The whole span is one of the candidates.
  span.peak_per_second = std::max(span.per_second(), peak_.messages_per_tick() * rate_.per_second);
  return span;
}

}  // namespace perftest
