#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "engine/loop.h"
#include "engine/loss_timer.h"
#include "engine/stream_config.h"
#include "stats/histogram.h"
#include "stats/outage.h"
#include "stats/running_time.h"

namespace perftest {

// How the wait for an answer ended.
enum class Answer : std::uint8_t { came, lost, round_over };

// One kind of round trip. None of these calls waits.
template <class E>
concept Exchange = requires(E exchange) {
  exchange.send();                                // This posts the side's next message.
  { exchange.sent() } -> std::same_as<bool>;      // True once that message has completed.
  { exchange.answered() } -> std::same_as<bool>;  // True, once, when the peer's has come too.
  // At the responder, this is false for the first ping after one that was given up.
  { exchange.in_sequence() } -> std::same_as<bool>;
  { E::is_ping_pong } -> std::convertible_to<bool>;  // Otherwise it is a read or an atomic.
};

// Frames have no control connection, so their exchange also judges loss and the end of the round,
// and keeps figures for each flow. Any other exchange has `give_up()`, which forgets a lost ping.
template <class E>
concept SelfTimedExchange =
    Exchange<E> && requires(E exchange, Ticks time, SideCounts counts, Measurement measurement) {
      { exchange.await(time, time) } -> std::same_as<Answer>;
      exchange.sampled(time);
      exchange.after_run();
      exchange.after_drain();
      exchange.add_to(counts);
      exchange.add_to(measurement, counts, counts);
    };

// Times round trips, one after another, as upstream perftest does. A sample is the time between two
// readings of the clock, each taken just before a post.
template <Exchange E>
class PingPongLoop final : public Loop {
 public:
  // The exchange is made from `owner`, the context and the configuration.
  PingPongLoop(auto& owner, const LoopContext& context, const StreamConfig& config)
      : exchange_(owner, context, config),
        clock_(*context.clock),
        context_(context),
        config_(config),
        limit_(config.iterations, config.timing, clock_.rate()),
        loss_timer_(clock_.rate(), config.message.bytes, config.faces_upstream()),
        // Writing every element now keeps page faults out of the loop.
        kept_(config.requests.keeps_samples ? config.iterations : 0, 1) {}

  void run(Ticks /*start*/) override {
    if (config_.role.leads) exchange_all();
    if constexpr (SelfTimedExchange<E>)
      if (!context_.stop->raised()) exchange_.after_run();
  }

  void drain() override {
    sent_at_ = clock_.now();
    if (!config_.role.leads && await() == Answer::came) {
      ++unsampled_;
      exchange_all();
    }
    if constexpr (SelfTimedExchange<E>)
      if (!context_.stop->raised()) exchange_.after_drain();
  }

  void finish() override {
    if constexpr (SelfTimedExchange<E>) exchange_.after_drain();
  }

  [[nodiscard]] SideCounts counts() const override {
    SideCounts counts{.size_bytes = config_.message.bytes, .sent = Count{.total = messages()}};
    if (config_.role.leads) counts.pings_lost = lost_;
    if (lost_ > 0 && messages() - lost_ == last_answer_.arrived)
      counts.stopped_at = last_answer_.outage_time(messages(), fewest_pings_for_outage);
    if constexpr (SelfTimedExchange<E>) exchange_.add_to(counts);
    return counts;
  }

  [[nodiscard]] std::optional<Measurement> measurement(const SideCounts& local,
                                                       const SideCounts& remote) override;

 private:
  // A part of the round. It ends after so many round trips, or with the first to end after a time.
  struct Phase {
    std::uint64_t round_trips = no_limit;
    Ticks until = Ticks::never();
    bool is_measured = false;
    bool is_last = false;
    bool is_first_margin = false;
  };

  // A raw server answers until the frames say that the round is over.
  [[nodiscard]] bool is_open_ended() const { return SelfTimedExchange<E> && !config_.role.leads; }
  [[nodiscard]] Ticks slowest() const { return {std::max(measured_.max(), unmeasured_.max())}; }
  [[nodiscard]] std::uint64_t messages() const {
    return measured_.count() + unmeasured_.count() + lost_ + unsampled_;
  }

  void exchange_all() {
    context_.series->observe(clock_.now(), 0);
    began_at_ = sent_at_ = clock_.now();
    exchange_.send();
    const std::uint64_t warm_up = config_.added_warm_up + config_.requests.left_out;
    if (run_phase({.round_trips = warm_up})) limit_.is_timed() ? run_timed() : run_counted(warm_up);
    // Upstream's responder may already have left a timed round.
    if (limit_.is_timed() && config_.faces_upstream()) return;
    context_.wait->until(clock_.now(), Ticks::never(), [this] { return exchange_.sent(); });
  }

  // The responder's last answer closes no sample, since nothing comes after it.
  void run_counted(std::uint64_t warm_up) {
    const std::uint64_t total =
        is_open_ended() ? no_limit
                        : config_.added_warm_up + limit_.count() - (config_.role.leads ? 0 : 1);
    run_phase({.round_trips = total - warm_up, .is_measured = true, .is_last = true});
  }

  void run_timed() {
    limit_.start_clock(sent_at_);
    const Edges edges = limit_.edges();
    // Between our own ends, the leader ends the round and the responder waits to be told.
    const bool waits_for_leader = !config_.role.leads && !config_.faces_upstream();
    const bool has_margins = edges.closes_at != edges.ends_at;
    if (has_margins && !run_phase({.until = edges.opens_at, .is_first_margin = true})) return;
    if (!run_phase({.until = edges.closes_at,
                    .is_measured = true,
                    .is_last = !has_margins && !waits_for_leader}))
      return;
    run_phase({.until = waits_for_leader ? Ticks::never() : edges.ends_at, .is_last = true});
  }

  // A message is in flight when this begins. True if one is when it ends, and the round goes on.
  bool run_phase(const Phase& phase) {
    if (phase.round_trips == 0) return true;
    context_.progress->begin_phase(phase.round_trips);
    if (config_.requests.think_time != Duration::zero()) return time_with_think_time(phase);
    const bool keeps_samples = context_.live != nullptr || (phase.is_measured && !kept_.empty());
    // The series is updated between calls of the hot loop, which therefore pays nothing for it.
    for (std::uint64_t left = phase.round_trips;;
         context_.series->observe(sent_at_, messages() - lost_)) {
      const Ticks until = std::min(phase.until, context_.series->next_bin_at());
      const auto goes_on = keeps_samples ? time_round_trips<true>(phase, until, left)
                                         : time_round_trips<false>(phase, until, left);
      if (goes_on) return *goes_on;
    }
  }

  // Returns nothing if it has only paused at `until`, with `to_go` round trips left in the phase.
  template <bool KeepsSamples>
  [[gnu::noinline]] std::optional<bool> time_round_trips(const Phase& phase, Ticks until,
                                                         std::uint64_t& to_go) {
    Histogram& samples = phase.is_measured ? measured_ : unmeasured_;
    const Stop& stop = *context_.stop;
    for (std::uint64_t left = to_go;;) {
      Answer answer = Answer::came;
      if (!exchange_.answered()) {
        answer = await();
        if (answer == Answer::round_over) return false;
      }
      const Ticks now = clock_.now();
      if (--left == 0 || now >= until || stop.raised()) [[unlikely]] {
        to_go = left;
        return leave_hot_loop(phase, answer, now, left);
      }
      // The sample is recorded while the next message is in flight.
      exchange_.send();
      record<KeepsSamples>(answer, now, left, samples);
    }
  }

  [[gnu::noinline]] std::optional<bool> leave_hot_loop(const Phase& phase, Answer answer, Ticks now,
                                                       std::uint64_t left) {
    const bool is_stopped = context_.stop->raised();
    const bool ends = left == 0 || now >= phase.until || is_stopped;
    const bool sends = !is_stopped && !(ends && phase.is_last && config_.role.leads);
    if (sends) exchange_.send();
    record_in(phase, answer, now, left);
    return ends ? std::optional(sends && !phase.is_last) : std::nullopt;
  }

  // The leader pauses before each request. Neither side counts the pause in a sample.
  [[gnu::noinline]] bool time_with_think_time(const Phase& phase) {
    const Ticks pause = clock_.rate().ticks(config_.requests.think_time);
    const Stop& stop = *context_.stop;
    const bool leads = config_.role.leads;
    for (std::uint64_t left = phase.round_trips;;) {
      const Answer answer = exchange_.answered() ? Answer::came : await();
      if (answer == Answer::round_over) return false;
      const Ticks now = clock_.now();
      const bool ends = --left == 0 || now >= phase.until || stop.raised();
      if (!leads && !stop.raised()) exchange_.send();
      if (!leads) sent_at_ = std::min(now, sent_at_ + pause);
      record_in(phase, answer, now, left);
      context_.series->observe(now, messages() - lost_);
      if (ends && phase.is_last) return false;

      const Ticks resume_at = std::min(now + pause, limit_.edges().ends_at);
      while (leads && sent_at_ < resume_at && !stop.raised()) sent_at_ = clock_.now();
      if (stop.raised() || (leads && resume_at < now + pause && !config_.faces_upstream()))
        return false;
      if (leads) exchange_.send();
      if (ends) return true;
    }
  }

  // A round trip that reaches into the measured span is measured, or a stall could hide there.
  void record_in(const Phase& phase, Answer answer, Ticks now, std::uint64_t left) {
    const bool is_measured = phase.is_measured || (phase.is_first_margin && now > phase.until);
    record<true>(answer, now, left, is_measured ? measured_ : unmeasured_);
  }

  template <bool KeepsSamples>
  [[gnu::always_inline]] void record(Answer answer, Ticks now, std::uint64_t left,
                                     Histogram& samples) {
    const Ticks sample = now - sent_at_;
    sent_at_ = now;
    if (E::is_ping_pong && answer == Answer::lost) [[unlikely]] {
      if (&samples == &measured_) waited_in_vain_ = waited_in_vain_ + sample;
      return;
    }
    context_.progress->show_left(left);
    if (!exchange_.in_sequence()) [[unlikely]] {
      ++unsampled_;
      return;
    }
    if constexpr (KeepsSamples) {
      if (&samples == &measured_ && samples.count() < kept_.size())
        kept_[samples.count()] = sample.count;
      if (context_.live != nullptr) context_.live->record(sample.count);
    }
    if constexpr (SelfTimedExchange<E>)
      if (&samples == &measured_) exchange_.sampled(sample);
    samples.record(sample.count);
  }

  [[gnu::noinline]] Answer await() {
    if constexpr (SelfTimedExchange<E>)
      return exchange_.await(sent_at_, slowest());
    else
      return await_with_timer();
  }

  // Each judgement uses a time that was read before the last polls, and leaves out our own pauses.
  // So being descheduled here loses no ping.
  Answer await_with_timer() {
    std::optional<RunningTime> running;
    for (Ticks now = sent_at_;; now = context_.wait->rest(sent_at_)) {
      const bool leader_has_ended = !config_.role.leads && context_.progress->peer_sent();
      for (std::uint32_t polls = context_.wait->polls(); polls != 0; --polls)
        if (exchange_.answered()) return Answer::came;
      if (context_.stop->raised()) return Answer::round_over;
      const bool upstream_has_ended = config_.faces_upstream() && now >= limit_.edges().ends_at;
      if (leader_has_ended || upstream_has_ended) return end_unanswered(now, upstream_has_ended);
      if (!E::is_ping_pong || config_.reliable || !config_.role.leads) continue;
      if (!running) running.emplace(clock_.rate());
      if (running->at(now) - sent_at_ > loss_timer_.timeout(slowest(), messages() == 0) &&
          exchange_.sent())
        return lose();
    }
  }

  [[nodiscard]] Answer end_unanswered(Ticks now, bool time_is_up) const {
    if (!limit_.is_timed() && config_.reliable)
      throw Error("the peer ended early", {}, "give the same --iters (-n) on both sides");
    // The peer's deadline and ours differ by far less than this.
    const Duration leeway = std::chrono::seconds(1) + config_.requests.think_time;
    if (time_is_up && now - sent_at_ > clock_.rate().ticks(leeway))
      throw Error("the peer stopped answering before the end of the run");
    return Answer::round_over;
  }

  Answer lose() {
    if (lost_ == 0 || messages() - lost_ != last_answer_.arrived)
      last_answer_ = {messages() - lost_, messages(), clock_.rate().seconds(sent_at_ - began_at_)};
    ++lost_;
    if (config_.faces_upstream())
      throw Error("a ping was lost", "upstream perftest cannot go on after that");
    if (config_.has_gpu)
      throw Error("a ping was lost", "in GPU memory, a late answer could not be told from the next",
                  "--load goes on after a loss");
    exchange_.give_up();
    return Answer::lost;
  }

  void add_samples(Measurement& measurement);

  E exchange_;
  Clock clock_;  // A copy saves a load in the hot loop.
  LoopContext context_;
  StreamConfig config_;
  Limit limit_;
  LossTimer loss_timer_;

  Ticks sent_at_;
  Ticks began_at_;
  Ticks waited_in_vain_;
  LastArrival last_answer_;  // This is noted only at the first loss after an answer.
  Histogram measured_;
  Histogram unmeasured_;
  std::vector<std::uint64_t> kept_;
  std::uint64_t lost_ = 0;
  std::uint64_t unsampled_ = 0;
};

template <Exchange E>
std::optional<Measurement> PingPongLoop<E>::measurement(const SideCounts& local,
                                                        const SideCounts& remote) {
  Measurement result{.size_bytes = local.size_bytes,
                     .messages = messages() - std::min(messages(), config_.added_warm_up),
                     .lost = local.pings_lost ? local.pings_lost : remote.pings_lost,
                     .partial = local.partial || remote.partial};
  if (config_.reliable) result.lost = 0;
  // Upstream perftest sends each ping only when it has the last one's answer.
  if (!result.lost && config_.faces_upstream() && !limit_.is_timed() &&
      result.messages < limit_.count() && !result.partial)
    result.lost = limit_.count() - result.messages;

  if (!kept_.empty()) kept_.resize(std::min(kept_.size(), measured_.count()));
  // A round that ended within its warm-up or its first margin reports the samples that it has.
  if (measured_.count() == 0 && (result.partial || is_open_ended()))
    std::swap(measured_, unmeasured_);
  if (limit_.is_timed()) result.messages = measured_.count();
  if (measured_.count() > 0)
    add_samples(result);
  else if (result.partial && result.lost.value_or(0) == 0)
    return std::nullopt;
  if constexpr (SelfTimedExchange<E>) exchange_.add_to(result, local, remote);
  return result;
}

template <Exchange E>
void PingPongLoop<E>::add_samples(Measurement& measurement) {
  const auto count = static_cast<double>(measured_.count());
  const double seconds = clock_.rate().seconds(Ticks{measured_.sum()} + waited_in_vain_) +
                         (count * in_seconds(config_.requests.think_time));
  measurement.seconds = seconds;
  if (seconds > 0) measurement.messages_per_second = count / seconds;
  measurement.latency = {
      .kind = E::is_ping_pong ? LatencyKind::half_round_trip : LatencyKind::round_trip,
      .rate = clock_.rate(),
      .samples = measured_.distribution(),
      .kept = std::move(kept_),
      .left_out = unmeasured_.count()};
}

}  // namespace perftest
