#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "stats/peak.h"
#include "stats/ticks.h"

namespace perftest {

// Messages counted over a stretch of time, in one direction.
struct MeasuredSpan {
  std::uint64_t messages = 0;
  double opened_at = 0;  // This is in seconds after the agreed start.
  double seconds = 0;
  double peak_per_second = 0;
  // This is the second port's share of the messages, with --report-per-port.
  std::optional<double> second_port_share;

  [[nodiscard]] double per_second() const { return static_cast<double>(messages) / seconds; }
};

// Turns one direction's counts of completed messages into a measured span.
class RateMeter {
 public:
  RateMeter(TickRate rate, std::optional<Timing> timing);

  // Aligns a timed span to bursts that are `ticks` apart, so that it holds one or more whole bursts
  // with their pauses. Call it before `begin`.
  void keep_to_bursts(double ticks) { burst_ticks_ = ticks; }
  // Call this at the first post or the first arrival. A timed run counts from here.
  void begin(Ticks now);

  // Offers a point at which the span may open: all later completions belong to the time after it.
  // For the peak, a sender also leaves out what it has `posted` so far.
  void may_open(Mark mark, std::uint64_t posted) {
    if (mark.time >= opens_at_) [[unlikely]]
      open(mark);
    peak_.start({.time = mark.time, .messages = posted});
  }

  void observe(Mark mark) {
    if (closed_) return;
    peak_.end(mark);
    if (mark.time >= next_edge_) [[unlikely]]
      pass_edge(mark);
    if (mark.messages != last_.messages && !closed_) last_ = mark;
  }

  // `count` says how many of the messages so far were on the second port. It is asked only as the
  // span opens and closes.
  void tell_ports_apart(std::function<std::uint64_t()> count) {
    count_second_port_ = std::move(count);
  }
  // Starts the next period of an endless run where the last span closed.
  void roll();

  // Closes the span. Later calls have no effect.
  void close(Mark mark);
  [[nodiscard]] bool is_over(Ticks now) const { return now >= ends_at_; }

  // Returns the measured span. If it is still open, it ends at the last completion, or at the end
  // of its burst's interval. A run stopped within the first margin is measured as far as it got.
  // `origin` is the start time that the two sides agreed on.
  [[nodiscard]] std::optional<MeasuredSpan> span(Ticks origin) const;

 private:
  void open(Mark mark);
  void pass_edge(Mark mark);
  // Estimates the count at an edge of the span from the first reading after it.
  [[nodiscard]] Mark at_edge(Ticks edge, Mark reading) const;
  // Returns the time of the last burst due by `time`, but of none before `earliest`.
  [[nodiscard]] Ticks on_a_burst(Ticks time, Ticks earliest) const;

  TickRate rate_;
  std::optional<Timing> timing_;
  PeakFinder peak_;
  double burst_ticks_ = 0;
  Ticks began_at_;
  Ticks period_ends_at_;
  Ticks opens_at_;
  Ticks margin_ends_at_;
  Ticks closes_at_ = Ticks::never();
  Ticks ends_at_ = Ticks::never();
  Ticks next_edge_ = Ticks::never();
  bool has_passed_margin_ = false;
  // This holds the time and messages between the end of the margin and the next reading.
  Mark missed_;
  std::optional<Mark> first_;
  Mark last_;
  bool closed_ = false;
  std::function<std::uint64_t()> count_second_port_;
  std::uint64_t second_port_first_ = 0;
  std::uint64_t second_port_last_ = 0;
};

}  // namespace perftest
