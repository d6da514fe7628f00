#pragma once

#include <cstring>
#include <optional>

#include "loops/traffic.h"
#include "stats/histogram.h"
#include "stats/outage.h"
#include "stats/running_time.h"
#include "util/error.h"

namespace perftest {

// Times round trips, one after another. A sample is the gap between two readings of the clock,
// each taken just before a post. The clock and the idling are parameters so that tests can script
// them; `exchanges.h` describes an Exchange.
template <class Exchange, class ClockType = Clock, class IdleType = WaitPolicy>
class LatencyLoop final : public Loop {
 public:
  LatencyLoop(const LoopContext& context, const StreamConfig& round, const ClockType& clock,
              const IdleType& idle)
      : exchange_(context, round),
        clock_(clock),
        idle_(&idle),
        stop_(context.stop),
        progress_(context.progress),
        series_(context.series),
        live_(context.live),
        round_(round) {
    if (!round.keeps_samples) return;
    kept_.resize(round.iterations);
    explicit_bzero(kept_.data(), kept_.size() * sizeof(std::uint64_t));
  }

  void lead(Ticks /*start*/) override {
    if (round_.role.leads) run();
  }

  void follow() override {
    if (round_.role.leads) return;
    sent_at_ = clock_.now();
    if (await() != Wait::answered) return;
    ++unsampled_;
    run();
  }

  [[nodiscard]] SideCounts side_counts() const override {
    SideCounts side_counts{.size_bytes = round_.message.bytes, .sent = Count{.total = messages()}};
    if (round_.role.leads) side_counts.pings_lost = lost_;
    if (messages() == after_losses_ && is_outage(messages() - lost_, messages() - lost_in_a_row_,
                                                 lost_in_a_row_, fewest_pings_for_outage))
      side_counts.stopped_at = clock_.rate().seconds(losing_since_ - began_at_);
    return side_counts;
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override;

  [[nodiscard]] Exchange& exchange() { return exchange_; }
  [[nodiscard]] const Exchange& exchange() const { return exchange_; }

 private:
  // Frames bring the only news of their run, so their exchange also decides when it is over.
  static constexpr bool waits_by_itself =
      requires(Exchange exchange, Ticks time) { exchange.await(time, time); };

  // A stretch of the run. It ends after so many round trips, or with the first to end after a time.
  struct Phase {
    std::uint64_t round_trips = no_limit;
    Ticks until = Ticks::never();
    bool measured = false;
    bool last = false;
    bool is_first_margin = false;
  };

  [[nodiscard]] bool faces_perftest() const { return round_.role.peer == PeerKind::perftest; }
  [[nodiscard]] bool is_open_ended() const { return waits_by_itself && !round_.role.leads; }
  [[nodiscard]] Ticks slowest() const { return {std::max(measured_.max(), unmeasured_.max())}; }
  [[nodiscard]] std::uint64_t messages() const {
    return measured_.count() + unmeasured_.count() + lost_ + unsampled_;
  }

  void run() {
    series_->observe(clock_.now(), 0);
    began_at_ = sent_at_ = clock_.now();
    exchange_.send();
    if (round_.timing)
      run_timed(*round_.timing);
    else
      run_counted();
    const Ticks ended_at = clock_.now();
    // perftest's responder may already have left a timed run.
    if (round_.timing && faces_perftest()) return;
    while (!exchange_.sent() && !stop_->raised()) idle_->rest(ended_at);
  }

  // The responder's last answer closes no sample, since nothing comes after it.
  void run_counted() {
    const std::uint64_t total =
        is_open_ended() ? no_limit
                        : round_.added_warm_up + round_.iterations - (round_.role.leads ? 0 : 1);
    const std::uint64_t warm_up = round_.added_warm_up + round_.left_out;
    if (run_phase({.round_trips = warm_up}))
      run_phase({.round_trips = total - warm_up, .measured = true, .last = true});
  }

  void run_timed(Timing timing) {
    if (!run_phase({.round_trips = round_.added_warm_up + round_.left_out})) return;
    const auto after = [&, start = sent_at_](Duration time) {
      return start + clock_.rate().ticks(time);
    };
    // Between our own ends, the leader ends the run and the responder waits to be told.
    const bool waits_for_leader = !round_.role.leads && !faces_perftest();
    const bool has_margin = timing.margin != Duration::zero();
    time_is_up_at_ = after(timing.duration);
    if (faces_perftest()) ends_at_ = time_is_up_at_;

    if (has_margin && !run_phase({.until = after(timing.margin), .is_first_margin = true})) return;
    const bool last = !has_margin && !waits_for_leader;
    if (!run_phase(
            {.until = after(timing.duration - timing.margin), .measured = true, .last = last}))
      return;
    run_phase({.until = waits_for_leader ? Ticks::never() : after(timing.duration), .last = true});
  }

  // A message is in flight when it begins. True if one is when it ends, and the run goes on.
  bool run_phase(const Phase& phase) {
    if (phase.round_trips == 0) return true;
    progress_->begin_phase(phase.round_trips);
    if (round_.gap != Duration::zero()) return time_with_gaps(phase);
    const bool keeps_samples = live_ != nullptr || (phase.measured && !kept_.empty());
    // The series is kept between stretches of the hot loop, which so pays nothing for it.
    for (std::uint64_t left = phase.round_trips;; series_->observe(sent_at_, messages() - lost_)) {
      const Ticks until = std::min(phase.until, series_->next_bin_at());
      const auto goes_on = keeps_samples ? time_round_trips<true>(phase, until, left)
                                         : time_round_trips<false>(phase, until, left);
      if (goes_on) return *goes_on;
    }
  }

  // Nothing if it only paused at `until`, with `to_go` left of the phase.
  template <bool KeepsSamples>
  [[gnu::noinline]] std::optional<bool> time_round_trips(const Phase& phase, Ticks until,
                                                         std::uint64_t& to_go) {
    Histogram& gaps = phase.measured ? measured_ : unmeasured_;
    const Stop& stop = *stop_;
    for (std::uint64_t left = to_go;;) {
      Wait outcome = Wait::answered;
      if (!exchange_.answered()) {
        outcome = await();
        if (outcome == Wait::over) return false;
      }
      const Ticks now = clock_.now();
      if (--left == 0 || now >= until || stop.raised()) [[unlikely]] {
        to_go = left;
        return end_stretch(phase, outcome, now, left);
      }
      // The books are kept while the next message is in flight.
      exchange_.send();
      book<KeepsSamples>(outcome, now, left, gaps);
    }
  }

  [[gnu::noinline]] std::optional<bool> end_stretch(const Phase& phase, Wait outcome, Ticks now,
                                                    std::uint64_t left) {
    const bool is_stopped = stop_->raised();
    const bool ends = left == 0 || now >= phase.until || is_stopped;
    const bool sends = !is_stopped && !(ends && phase.last && round_.role.leads);
    if (sends) exchange_.send();
    book_in(phase, outcome, now, left);
    return ends ? std::optional(sends && !phase.last) : std::nullopt;
  }

  // The leader pauses before each request. Neither side counts that in a sample.
  [[gnu::noinline]] bool time_with_gaps(const Phase& phase) {
    const Ticks gap = clock_.rate().ticks(round_.gap);
    for (std::uint64_t left = phase.round_trips;;) {
      const Wait outcome = exchange_.answered() ? Wait::answered : await();
      if (outcome == Wait::over) return false;
      const Ticks now = clock_.now();
      const bool ends = --left == 0 || now >= phase.until || stop_->raised();
      const bool leads = round_.role.leads;
      if (!leads && !stop_->raised()) exchange_.send();
      if (!leads) sent_at_ = std::min(now, sent_at_ + gap);
      book_in(phase, outcome, now, left);
      series_->observe(now, messages() - lost_);
      if (ends && phase.last) return false;

      const Ticks resume_at = std::min(now + gap, time_is_up_at_);
      while (leads && sent_at_ < resume_at && !stop_->raised()) sent_at_ = clock_.now();
      if (stop_->raised() || (leads && resume_at < now + gap && !faces_perftest())) return false;
      if (leads) exchange_.send();
      if (ends) return true;
    }
  }

  // A round trip that reaches into the window is measured, or a stall could hide there.
  void book_in(const Phase& phase, Wait outcome, Ticks now, std::uint64_t left) {
    const bool is_measured = phase.measured || (phase.is_first_margin && now > phase.until);
    book<true>(outcome, now, left, is_measured ? measured_ : unmeasured_);
  }

  template <bool KeepsSamples>
  [[gnu::always_inline]] void book(Wait outcome, Ticks now, std::uint64_t left, Histogram& gaps) {
    const Ticks gap = now - sent_at_;
    sent_at_ = now;
    if (Exchange::can_lose && outcome == Wait::lost) [[unlikely]] {
      if (&gaps == &measured_) waited_in_vain_ = waited_in_vain_ + gap;
      return;
    }
    progress_->show_left(left);
    if (!exchange_.in_sequence()) [[unlikely]] {
      ++unsampled_;
      return;
    }
    if constexpr (KeepsSamples) {
      if (&gaps == &measured_ && gaps.count() < kept_.size()) kept_[gaps.count()] = gap.count;
      if (live_ != nullptr) live_->record(gap.count);
    }
    if constexpr (waits_by_itself)
      if (&gaps == &measured_) exchange_.sampled(gap);
    gaps.record(gap.count);
  }

  [[gnu::noinline]] Wait await()
    requires waits_by_itself
  {
    return exchange_.await(sent_at_, slowest());
  }

  // Each judgement uses a time that was read before the last polls, and leaves out our own pauses.
  // So being descheduled here loses no ping.
  [[gnu::noinline]] Wait await()
    requires(!waits_by_itself)
  {
    std::optional<RunningTime> running;
    for (Ticks now = sent_at_;; now = idle_->rest(sent_at_)) {
      const bool leader_has_ended = !round_.role.leads && progress_->peer_sent();
      for (std::uint32_t polls = idle_->polls(); polls != 0; --polls)
        if (exchange_.answered()) return Wait::answered;
      if (stop_->raised()) return Wait::over;
      if (leader_has_ended || now >= ends_at_) return end_unanswered(now);
      if (!Exchange::can_lose || round_.reliable || !round_.role.leads) continue;
      if (!running) running.emplace(clock_.rate());
      if (running->at(now) - sent_at_ > patience() && exchange_.sent()) return lose();
    }
  }

  Wait end_unanswered(Ticks now) const {
    if (!round_.timing && round_.reliable)
      throw Error("the peer ended early", {}, "give the same --iters (-n) on both sides");
    // Its deadline and ours differ by far less than this.
    if (now >= ends_at_ &&
        now - sent_at_ > clock_.rate().ticks(std::chrono::seconds(1) + round_.gap))
      throw Error("the peer stopped answering before the end of the run");
    return Wait::over;
  }

  Wait lose() {
    if (messages() != after_losses_ || lost_ == 0) {
      lost_in_a_row_ = 0;
      losing_since_ = sent_at_;
    }
    ++lost_;
    ++lost_in_a_row_;
    after_losses_ = messages();
    if (faces_perftest())
      throw Error("a ping was lost", "a stock perftest cannot go on after that");
    if (round_.has_gpu)
      throw Error("a ping was lost", "in GPU memory, a late answer could not be told from the next",
                  "--load goes on after a loss");
    exchange_.give_up();
    return Wait::lost;
  }

  [[nodiscard]] Ticks patience() const {
    using std::chrono::milliseconds;
    const TickRate rate = clock_.rate();
    // The first has no round trip to be judged by. It gets time for both ways at 1 MiB/s, and for
    // a peer that starts late.
    if (messages() == 0)
      return rate.ticks(
          milliseconds((faces_perftest() ? 5000 : 1000) + (round_.message.bytes / 500)));

    return std::max(rate.ticks(milliseconds(100)), Ticks{10 * slowest().count});
  }

  Exchange exchange_;
  ClockType clock_;
  const IdleType* idle_;
  const Stop* stop_;
  Progress* progress_;
  Series* series_;
  LiveHistogram* live_;
  StreamConfig round_;

  Ticks sent_at_;
  Ticks began_at_;
  Ticks time_is_up_at_ = Ticks::never();
  Ticks ends_at_ = Ticks::never();
  Ticks waited_in_vain_;
  // The latest run of lost pings, and the count of messages at its end.
  Ticks losing_since_;
  std::uint64_t lost_in_a_row_ = 0;
  std::uint64_t after_losses_ = 0;
  Histogram measured_;
  Histogram unmeasured_;
  std::vector<std::uint64_t> kept_;
  std::uint64_t lost_ = 0;
  std::uint64_t unsampled_ = 0;
};

template <class Exchange, class ClockType, class IdleType>
std::optional<Measurement> LatencyLoop<Exchange, ClockType, IdleType>::row(
    const SideCounts& local, const SideCounts& remote) {
  Measurement row{.size_bytes = local.size_bytes,
                  .messages = messages() - std::min(messages(), round_.added_warm_up),
                  .lost = local.pings_lost ? local.pings_lost : remote.pings_lost,
                  .partial = local.partial || remote.partial};
  if (round_.reliable) row.lost = 0;
  // perftest sends each ping only when it has the last one's answer.
  if (!row.lost && faces_perftest() && !round_.timing && row.messages < round_.iterations &&
      !row.partial)
    row.lost = round_.iterations - row.messages;

  const std::uint64_t kept_count = std::min(kept_.size(), measured_.count());
  // A run that was stopped, or that the peer ended, within its warm-up or its first margin reports
  // that.
  if (measured_.count() == 0 && (row.partial || is_open_ended())) std::swap(measured_, unmeasured_);
  if (round_.timing) row.messages = measured_.count();
  if (measured_.count() == 0)
    return row.partial && row.lost.value_or(0) == 0 ? std::nullopt : std::optional(row);

  const double seconds = clock_.rate().seconds(Ticks{measured_.sum()} + waited_in_vain_) +
                         (static_cast<double>(measured_.count()) * in_seconds(round_.gap));
  row.seconds = seconds;
  if (seconds > 0) row.messages_per_second = static_cast<double>(measured_.count()) / seconds;
  if (!kept_.empty()) kept_.resize(kept_count);
  row.latency = {
      .kind = Exchange::can_lose ? LatencyKind::half_round_trip : LatencyKind::round_trip,
      .rate = clock_.rate(),
      .samples = measured_.distribution(),
      .kept = std::move(kept_),
      .left_out = unmeasured_.count()};
  return row;
}

}  // namespace perftest
