#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <thread>
#include <vector>

#include "loops/traffic.h"
#include "stats/outage.h"
#include "stats/running_time.h"
#include "stats/samples.h"
#include "stats/schedule.h"

namespace perftest {

// Times numbered requests: under --load from when each was due, and otherwise one at a time from
// its post. `Requests` never waits, but in `open`:
//   open()             gives how many it sent to find the peer, or nothing at a stop;
//   window()           is how many may await their answers;
//   prepare(n)         is false if there is no room; post(n, left) follows it;
//   collect(answered)  polls once, and calls that with each number, before it checks the data;
//   lost(n, now), sampled(n, ticks), add_to(counts) and add_to(row) keep its own books;
//   is_quiet()         once nothing of its own is in flight;
//   may_reprobe(n)     if, after n requests, it wants the path to itself for `reprobe()`;
//   closing            is how many more it needs to end a timed run.
template <class Requests, class ClockType = Clock, class IdleType = WaitPolicy>
class RequestLoop final : public Loop {
 public:
  RequestLoop(const LoopContext& context, const StreamConfig& round, const ClockType& clock,
              const IdleType& idle)
      : requests_(context, round),
        context_(context),
        round_(round),
        clock_(clock),
        idle_(&idle),
        running_(clock.rate()),
        window_(round.load ? requests_.window() : 1),
        flights_(flights_for(round, window_)),
        samples_(0, round.keeps_samples ? round.iterations : 0) {
    if (round.load)
      schedule_.emplace(clock.rate().per_second / *round.load, round.arrivals == Arrivals::poisson,
                        std::random_device()(), round.load_phase);
    if (context.timestamps != nullptr) halves_.emplace(Samples(0, 0), Samples(0, 0));
  }

  void lead(Ticks start) override {
    while (clock_.now() < start) std::this_thread::yield();
    const auto opening = requests_.open();
    if (!opening) return;
    opening_ = *opening;
    if (!round_.timing) end_ = round_.added_warm_up + round_.iterations - opening_;
    started_at_ = last_answer_at_ = began_at_ = had_room_at_ = clock_.now();
    if (round_.added_warm_up == 0) start_timing(began_at_);
    run();
  }

  void follow() override {}

  [[nodiscard]] SideCounts side_counts() const override {
    SideCounts side_counts{.size_bytes = round_.message.bytes,
                           .sent = Count{.total = opening_ + next_},
                           .pings_lost = lost_};
    requests_.add_to(side_counts);
    *side_counts.pings_lost += unsent_;
    if (oldest_ == next_ &&
        is_outage(answered_, posted_at_last_answer_, next_ - posted_at_last_answer_))
      side_counts.stopped_at = clock_.rate().seconds(last_answer_at_ - started_at_);
    return side_counts;
  }

  [[nodiscard]] std::optional<Measurement> row(const SideCounts& local,
                                               const SideCounts& remote) override {
    const TickRate rate = clock_.rate();
    const bool is_halved = !round_.load && round_.message.operation <= Operation::write;
    const LatencyKind closed_kind =
        is_halved ? LatencyKind::half_round_trip : LatencyKind::round_trip;
    Measurement row{
        .size_bytes = local.size_bytes,
        .messages =
            round_.timing ? measured_ : opening_ + next_ - std::min(next_, round_.added_warm_up),
        .lost = local.pings_lost,
        .latency = samples_.take(round_.load ? LatencyKind::from_due : closed_kind, rate),
        .partial = local.partial || remote.partial};
    if (!row.latency && row.partial && lost_ == 0) return std::nullopt;
    if (round_.load)
      row.load = {
          .offered_per_second = *round_.load, .late = late_, .held = held_, .unsent = unsent_};
    if (row.latency && window_end_ > window_start_) {
      row.seconds = rate.seconds(window_end_ - window_start_);
      row.messages_per_second = static_cast<double>(row.latency->samples.count()) / *row.seconds;
    }
    if (auto first = halves_ ? halves_->first.take(LatencyKind::round_trip, rate) : std::nullopt)
      row.split = {std::move(*first), *halves_->second.take(LatencyKind::round_trip, rate)};
    row.impossible_timestamps = impossible_stamps_;
    requests_.add_to(row, local, remote);
    return row;
  }

 private:
  struct Outstanding {
    Ticks timed_from;
    Ticks posted_at;
    Ticks posted_running;  // By the clock that leaves out our pauses.
    bool is_measured = false;
    bool is_settled = true;
  };

  // A lost request keeps its place here until it is given up, while later ones go on.
  [[nodiscard]] static std::size_t flights_for(const StreamConfig& round, std::size_t window) {
    if (round.reliable || !round.load) return window;
    return window + static_cast<std::size_t>(std::min(*round.load / 4, 1e6));
  }

  [[nodiscard]] Outstanding& flight(std::uint64_t number) {
    return flights_[number % flights_.size()];
  }
  [[nodiscard]] Ticks ticks(Duration duration) const { return clock_.rate().ticks(duration); }

  void start_timing(Ticks now) {
    if (!round_.timing) return;
    const Timing timing = *round_.timing;
    opens_at_ = now + ticks(timing.margin);
    closes_at_ = now + ticks(timing.duration - timing.margin);
    ends_at_ = now + ticks(timing.duration);
  }

  void run() {
    Ticks busy_at = began_at_;
    for (std::uint32_t idle_polls = 0; !context_.stop->raised();) {
      // Read before the poll, so that being descheduled here loses no request.
      const Ticks now = clock_.now();
      context_.series->observe(now, answered_);
      const bool heard = requests_.collect([this](std::uint64_t number) { return settle(number); });
      const Ticks running = running_.at(now);
      retire(heard ? Ticks{} : running);
      if (oldest_ >= end_ && requests_.is_quiet()) return;
      if (post_next(now) || heard)
        busy_at = now;
      else if (++idle_polls % idle_->polls() == 0)
        idle_->rest(busy_at);
    }
  }

  bool post_next(Ticks now) {
    if (next_ >= end_) return false;
    const Ticks due = schedule_ && !is_closing_ ? began_at_ + schedule_->due() : now;
    // A backlog gets a second to drain, so that a stall at the very end counts too.
    if (!is_closing_ && (due >= ends_at_ || now >= ends_at_ + ticks(std::chrono::seconds(1))))
      close(due);
    if (next_ >= end_ || due > now) return false;
    if (end_ - next_ == Requests::closing && !has_reprobed_ && requests_.may_reprobe(next_)) {
      if (oldest_ == next_) reprobe(due);
      return false;
    }
    if (next_ - oldest_ == flights_.size() || next_ - std::max(oldest_, overtaken_) >= window_ ||
        !requests_.prepare(next_)) {
      if (!std::exchange(was_blocked_, true) && due >= had_room_at_) blocked_since_ = now;
      return false;
    }

    const Ticks posted_at = clock_.now();
    requests_.post(next_, end_ - next_ - 1);
    const Ticks timed_from = schedule_ ? due : posted_at;
    const bool is_measured = !is_closing_ && next_ >= round_.added_warm_up + round_.left_out &&
                             timed_from >= opens_at_ && timed_from < closes_at_;
    flight(next_) = {.timed_from = timed_from,
                     .posted_at = posted_at,
                     .posted_running = running_.at(posted_at),
                     .is_measured = is_measured,
                     .is_settled = false};
    if (++next_ == round_.added_warm_up) start_timing(timed_from);
    if (is_measured && measured_++ == 0) window_start_ = timed_from;
    if (schedule_) keep_schedule(due, posted_at, is_measured);
    return true;
  }

  // The last requests tell the peer that the run is over, so this comes before them. Their schedule
  // and the measured time both leave the pause out.
  void reprobe(Ticks due) {
    has_reprobed_ = true;
    requests_.reprobe();
    if (is_closing_) return;
    const Ticks now = clock_.now();
    began_at_ = began_at_ + (now - due);
    if (measured_ == 0) return;
    window_start_ = window_start_ + (now - std::min(now, std::max(due, window_end_)));
    window_end_ = now;
  }

  // A request is the generator's fault if it left a whole gap after it could have.
  void keep_schedule(Ticks due, Ticks posted_at, bool is_measured) {
    if (std::exchange(was_blocked_, false)) had_room_at_ = posted_at;
    schedule_->advance();
    if (!is_measured) return;
    window_end_ = std::max(window_end_, std::min(closes_at_, began_at_ + schedule_->due()));
    const Ticks leeway =
        std::max(ticks(std::chrono::microseconds(10)),
                 Ticks{static_cast<std::uint64_t>(clock_.rate().per_second / *round_.load)});
    if (due < had_room_at_ && due + leeway >= blocked_since_)
      ++held_;
    else if (posted_at > due + leeway)
      ++late_;
  }

  void close(Ticks due) {
    is_closing_ = true;
    end_ = next_ + Requests::closing;
    if (!round_.load || due >= closes_at_) return;
    const Ticks first = std::max(due, opens_at_);
    unsent_ = static_cast<std::uint64_t>(
        std::max(1.0, std::round(clock_.rate().seconds(closes_at_ - first) * *round_.load)));
    window_end_ = std::max(window_end_, closes_at_);
  }

  // False for an answer that nothing awaits.
  bool settle(std::uint64_t number) {
    const Ticks now = clock_.now();
    last_answer_at_ = now;
    posted_at_last_answer_ = next_;
    if (number < oldest_ || number >= next_ || flight(number).is_settled) return false;
    Outstanding& answered = flight(number);
    answered.is_settled = true;
    overtaken_ = std::max(overtaken_, number);
    context_.progress->show_sent(++answered_);
    const Ticks sample = now - answered.timed_from;
    slowest_ = std::max(slowest_, now - answered.posted_at);
    if (context_.live != nullptr) context_.live->record(sample.count);
    if (!samples_.record(sample, answered.is_measured)) return true;
    window_end_ = std::max(window_end_, now);
    requests_.sampled(number, sample);
    if (halves_) split(sample, now - answered.posted_at, now);
    return true;
  }

  // The device's clock is taken to have been read half-way through the call. A timestamp that lies
  // outside its round trip by more than that reading can be off is counted, and gives no sample.
  void split(Ticks sample, Ticks round_trip, Ticks seen_at) {
    const Ticks before = clock_.now();
    const double age = context_.timestamps->age() * clock_.rate().per_second;
    const Ticks half_call{(clock_.now() - before).count / 2};
    const double told = age - static_cast<double>((before + half_call - seen_at).count);
    const double possible = std::clamp(told, 0.0, static_cast<double>(round_trip.count));
    constexpr std::chrono::nanoseconds coarsest_step(100);
    if (std::abs(told - possible) >
        static_cast<double>((before - seen_at + half_call + ticks(coarsest_step)).count)) {
      ++impossible_stamps_;
      return;
    }
    const Ticks in_host{static_cast<std::uint64_t>(possible)};
    halves_->first.record(sample - in_host);
    halves_->second.record(in_host);
  }

  // Passes over those that have been answered, and gives up those that were overdue at `now`, which
  // is by the clock that leaves out our pauses.
  void retire(Ticks now) {
    for (; oldest_ < next_; ++oldest_) {
      const Outstanding& oldest = flight(oldest_);
      if (oldest.is_settled) continue;
      const Duration least = std::chrono::milliseconds(
          answered_ + lost_ == 0 ? 1000 + (round_.message.bytes / 500) : 100);
      if (round_.reliable ||
          now <= oldest.posted_running + std::max(ticks(least), Ticks{10 * slowest_.count}))
        return;
      ++lost_;
      requests_.lost(oldest_, now);
    }
  }

  Requests requests_;
  LoopContext context_;
  StreamConfig round_;
  ClockType clock_;
  const IdleType* idle_;
  RunningTime running_;
  std::size_t window_;
  std::vector<Outstanding> flights_;
  Samples samples_;
  std::optional<std::pair<Samples, Samples>> halves_;
  std::optional<Schedule> schedule_;

  Ticks started_at_;
  Ticks began_at_;  // The schedule's origin, which a pause for probes moves.
  Ticks last_answer_at_;
  std::uint64_t posted_at_last_answer_ = 0;
  Ticks opens_at_;
  Ticks closes_at_ = Ticks::never();
  Ticks ends_at_ = Ticks::never();
  Ticks window_start_;
  Ticks window_end_;
  Ticks blocked_since_;
  Ticks had_room_at_;
  Ticks slowest_;
  std::uint64_t opening_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t oldest_ = 0;
  std::uint64_t overtaken_ = 0;  // those before it that have no answer take no room
  std::uint64_t end_ = no_limit;
  std::uint64_t answered_ = 0;
  std::uint64_t measured_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t late_ = 0;
  std::uint64_t held_ = 0;
  std::uint64_t unsent_ = 0;
  std::uint64_t impossible_stamps_ = 0;
  bool was_blocked_ = false;
  bool is_closing_ = false;
  bool has_reprobed_ = false;
};

// One completion, through the device's timestamps if they are wanted.
[[nodiscard]] inline bool poll_answer(const LoopContext& context, ibv_cq* cq, ibv_wc& completion) {
  if (context.timestamps == nullptr) return poll_one(cq, completion);
  const int count = context.timestamps->poll(cq, completion);
  if (count < 0) fail_poll();
  if (count > 0) check_status(completion);
  return count > 0;
}

}  // namespace perftest
