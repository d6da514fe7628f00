#include "run/rounds.h"

#include <algorithm>
#include <utility>

#include "host/sysfs.h"
#include "run/measurement_context.h"
#include "run/rate_searches.h"

namespace perftest {
namespace {

// The peer has waited for our counts for as long as our period outlasted its own.
Duration wait_of_peer(const SideCounts& own, const SideCounts& theirs) {
  if (!own.period_seconds || !theirs.period_seconds) return {};
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(
      std::clamp(*own.period_seconds - *theirs.period_seconds, 0.0, *own.period_seconds)));
}

}  // namespace

void Rounds::measure() {
  parts_.streams->start_others();
  for (std::size_t index = 0; index < stream_->workload.sizes.size(); ++index)
    if (stream_->workload.searches())
      search_rates(index);
    else
      measure_size(index);
  // The background streams must end before the peer destroys its QPs.
  parts_.streams->stop_others();
}

void Rounds::measure_size(std::size_t size_index) {
  const Workload& workload = stream_->workload;
  if (workload.own_warm_up > 0 && stream_->role.sends) warm_up_alone(size_index);
  // A latency loop warms up within its round, so that no pause follows the warm-up. A raw stream
  // has no warm-up round either.
  if (workload.added_warm_up > 0 && !workload.test.is_latency() && !stream_->raw)
    static_cast<void>(run_round({.size_index = size_index, .is_warm_up = true}));
  stop_->throw_if_raised();
  for (std::size_t index = 0; index < workload.rounds() / workload.sizes.size(); ++index) {
    if (workload.is_one_endless_round()) {
      run_endless();
    } else if (workload.endless) {
      run_periods();
    } else {
      report(run_round({.size_index = size_index,
                        .load_index = index / workload.repeat_count,
                        .repeat = static_cast<std::uint32_t>(index % workload.repeat_count)}));
    }
    stop_->throw_if_raised();
  }
}

void Rounds::report(std::optional<Measurement> row) const {
  if (!row) return;
  parts_.evidence->add(*row);
  parts_.observer->measured(std::move(*row));
}

void Rounds::search_rates(std::size_t size_index) {
  std::vector<RateSearches> repeats;
  repeats.reserve(stream_->workload.repeat_count);
  for (std::uint32_t repeat = 0; repeat < stream_->workload.repeat_count; ++repeat)
    repeats.emplace_back(*stream_, size_index, *parts_.peer, *stop_, [=, this](const Trial& trial) {
      return run_round({.size_index = size_index, .repeat = repeat, .trial = trial});
    });
  for (const double goal : stream_->workload.loss_goals)
    for (RateSearches& searches : repeats) {
      report(searches.search(goal));
      stop_->throw_if_raised();
    }
}

// A failure in the loop raises the stop, so that what came before it is still reported.
void Rounds::watch(Step step, const auto& job) {
  const Plan& plan = *parts_.plan;
  // With no control connection, the loop either has its own timeout or may stay silent.
  if (!stream_->raw && !plan.control.connectionless)
    parts_.watchdog->expect_progress(stream_->progress_timeouts.at(step.size_index));
  ProgressSet& progress_set = parts_.watchdog->progress_set();
  for (Progress& progress : progress_set.each()) progress.off_cpu = {};
  const Instant began_at = steady_now();
  try {
    std::optional<OffCpuTimer> timer;
    if (!workers_->has_threads()) timer.emplace(progress_set.each().front());
    job();
  } catch (const Error& problem) {
    stop_->raise(problem);
  }
  parts_.watchdog->expect_progress(std::nullopt);
  if (step.is_warm_up) return;
  parts_.environment->loop_ended(steady_now() - began_at, progress_set);
  parts_.observer->loop_ended();
}

// The peer's CPU takes no part in this warm-up, so the peer is not told.
void Rounds::warm_up_alone(std::size_t size_index) {
  const auto loop = workers_->prepare_own_warm_up(size_index, *parts_.watchdog);
  watch({.size_index = size_index, .is_warm_up = true}, [&] {
    loop->run({});
    loop->drain();
  });
  stop_->throw_if_raised();
}

void Rounds::announce_loop(Step step) const {
  if (stream_->role.passive()) return;
  const Placement& placement = parts_.local_host->placement();
  Cpus busy = workers_->has_threads() ? parts_.streams->cpus() : Cpus{current_cpu().cpu};
  if (stream_->workload.both_spin()) busy.merge(Cpus(placement.other_end));
  Cpus spare = placement.housekeeping;
  std::erase_if(spare, [&](unsigned cpu) { return busy.contains(cpu); });
  parts_.observer->loop_begins({step.size_index, &parts_.watchdog->progress_set(), workers_->live(),
                                parts_.local_host->clock().rate(), spare});
}

// The progress counters are cleared first, because a receiver gives credits as it is constructed.
std::unique_ptr<Loop> Rounds::prepare(Step step) {
  for (Progress& progress : parts_.watchdog->progress_set().each()) progress.begin_round();
  drops_.begin_round();
  return workers_->prepare(step, *parts_.watchdog);
}

// A passive side has no progress to show. It may watch for UC writes, or poll for its provider.
void Rounds::watch_passively(Loop& loop) try {
  loop.run({});
  loop.drain();
} catch (const Error& problem) {
  stop_->raise(problem);
}

Ticks Rounds::await_start(Step step) {
  if (!step.is_warm_up) announce_loop(step);
  const Duration ahead = parts_.peer->ready(step) - steady_now();
  const Clock& clock = parts_.local_host->clock();
  const Ticks now = clock.now();
  if (!step.is_warm_up) counter_sampler_.begin();
  return now + clock.rate().ticks(ahead) - std::min(now, clock.rate().ticks(-ahead));
}

void Rounds::drive(Loop& loop, Ticks start) {
  loop.run(start);
  try {
    if (stream_->role.leads && !stop_->raised()) parts_.peer->done_sending(loop.sent_by_thread());
  } catch (const Error& problem) {
    stop_->raise(problem);  // Draining threads must end before they are counted.
  }
  loop.drain();
}

std::optional<Measurement> Rounds::run_round(Step step) {
  const Role& role = stream_->role;
  stop_->sleep_until(next_round_at_);
  const auto loop = prepare(step);
  const Instant prepared_at = steady_now();
  const Ticks start = await_start(step);
  const Instant began_at = steady_now();
  const auto bits_before = parts_.streams->bits_of_others();
  if (role.passive())
    watch_passively(*loop);
  else
    watch(step, [&] { drive(*loop, start); });
  auto beside = parts_.streams->bits_of_others();
  if (beside) beside = (*beside - *bits_before) / in_seconds(steady_now() - began_at);
  // An endless run goes on without a wait, since a later check will see a stall that begins now.
  const bool is_endless = stream_->workload.endless;
  parts_.streams->confirm_others(is_endless ? Streams::Since::last_check : Streams::Since::now);
  SideCounts own = loop->counts();
  // A paced round starts with a burst, so it must wait until the previous round's time is used up.
  if (const auto& paces = stream_->paces; own.sent && !paces.empty())
    next_round_at_ = began_at + paces.at(step.size_index).time_for(own.sent->total);
  // With no control connection, nothing says when the receiver of a stream is ready again.
  if (role.peer == PeerKind::unknown && role.leads && !stream_->workload.test.is_latency())
    next_round_at_ = std::max(next_round_at_, steady_now() + (raw_straggler_time * 3 / 2));
  own.series = workers_->series();
  own.partial = stop_->raised();
  if (!role.drives && stream_->raw) own.background_bits_per_second = beside;
  own.dropped_by_receiver = drops_.in(own);
  own.dropped_by_interface = drops_.by_interface();
  if (!step.is_warm_up) parts_.environment->stream_ended(own, parts_.watchdog->progress_set());
  const Instant ended_at = steady_now();
  if (is_endless) own.period_seconds = in_seconds(ended_at - began_at);
  SideCounts theirs = parts_.peer->exchange_counts(step, own);
  // Neither the wait for the first period, nor that for the counts of a cut one, is a stall.
  Duration waited = parts_.evidence->has_period() ? began_at - prepared_at : Duration{};
  if (!stop_->raised()) waited += steady_now() - ended_at + wait_of_peer(own, theirs);
  if (stop_->is_good_end()) count_cut_round(*loop, own, theirs);
  if (step.is_warm_up) return std::nullopt;
  auto row = row_of(*loop, step, own, theirs);
  if (!row) return row;
  if (is_endless) add_stall(*row, *stream_, waited);
  // Frames may be lost, so what counts is how much of a background stream the server received.
  row->background_bits_per_second =
      theirs.background_bits_per_second ? theirs.background_bits_per_second : beside;
  if (step.trial) row->trial = trial_result(*step.trial, *stream_, *row, own, theirs);
  if (own.sent && !stream_->raw) row->qp_messages = own.sent->by_qp;
  return row;
}

// The end of an endless run cuts a round short, with messages in flight. Both senders have stopped.
void Rounds::count_cut_round(Loop& loop, SideCounts& own, SideCounts& theirs) {
  own.partial = false;
  const Workload& workload = stream_->workload;
  if (stream_->role.peer == PeerKind::unknown) loop.finish();
  if (workload.reliable() || workload.test.is_latency()) {
    theirs.partial = false;
    return;
  }
  if (workload.is_two_sided() && !stream_->raw) {
    loop.finish();
    if (own.received) own.received->total = loop.counts().received->total;
    theirs = parts_.peer->exchange_counts({}, own);
    if (!theirs.partial) return;
  }
  // Nothing can be counted here, but a long silence of the target still shows a dead path.
  const bool was_silent = own.sent && own.sent->last_arrival && own.sent->span &&
                          own.sent->last_arrival->seconds + 0.5 < own.sent->span->seconds;
  own.changes_seen.reset();
  theirs = {.changes_seen = was_silent ? theirs.changes_seen : std::nullopt};
}

std::optional<Measurement> Rounds::row_of(Loop& loop, Step step, const SideCounts& own,
                                          const SideCounts& theirs) {
  auto row = loop.measurement(own, theirs);
  if (!row) return row;
  add_context(*row, {stream_, workers_, step, &own, &theirs});
  counter_sampler_.add_to(*row);
  return row;
}

std::optional<Measurement> Rounds::period_of(Loop& loop, SideCounts own, const SideCounts& theirs) {
  own.dropped_by_receiver = drops_.in(own);
  return row_of(loop, {}, own, theirs);
}

// A cut period is too short to check a limit on a rate. It becomes a row only if there is no other.
// Otherwise its faults count against the last whole period.
void Rounds::report_cut_period(std::optional<Measurement> row) {
  const Output& output = parts_.plan->output;
  if (!row) return;
  if (parts_.evidence->has_period())
    parts_.evidence->extend_period(*row);
  else if (output.requirements.empty() && !output.least_bandwidth && !output.least_mpps)
    report_period(std::move(row));
}

// A stall that lasts until an endless run is stopped leaves no sample and ends no period.
void Rounds::judge_last_wait() {
  // A side with no control connection may just have outlasted its sender.
  const bool may_be_idle =
      (stream_->raw || parts_.plan->control.connectionless) && !stream_->role.leads;
  if (stop_->is_good_end() && !stream_->role.passive() && !may_be_idle)
    parts_.evidence->add_last_wait(parts_.watchdog->time_without_progress());
}

void Rounds::report_period(std::optional<Measurement> row) {
  const Conditions conditions = parts_.environment->end_period();
  if (!row) return;
  const Verdict verdict = parts_.evidence->add_period(*row);
  if (stream_->role.passive()) return;
  parts_.observer->assessed(conditions, std::nullopt);
  parts_.observer->measured(std::move(*row));
  parts_.observer->period_judged(verdict);
}

// Each period is a round of its own, which ends with nothing in flight.
void Rounds::run_periods() {
  const Duration timeout = stream_->progress_timeouts.front();
  stop_->end_well_on_interrupt();
  try {
    for (Duration dead_for{};;) {
      auto row = run_round({});
      if (stop_->is_good_end()) report_cut_period(std::exchange(row, std::nullopt));
      stop_->throw_if_raised();
      const bool is_dead = stream_->has_figures() && (!row || row->messages == 0);
      dead_for = is_dead ? dead_for + stream_->workload.timing->duration : Duration{};
      report_period(std::move(row));
      if (dead_for >= timeout) throw no_progress(timeout);
    }
  } catch (const Error&) {
    if (!stop_->is_good_end()) throw;
  }
  judge_last_wait();
  if (const auto stall = parts_.streams->stall_at_end()) parts_.evidence->stop(*stall);
  parts_.peer->end_endless_run({});
}

// The queues stay full from one period to the next.
void Rounds::run_endless() {
  const auto loop = prepare({});
  const Ticks start = await_start({});
  stop_->end_well_on_interrupt();
  const bool needs_peers_count = stream_->workload.bidirectional &&
                                 !stream_->workload.is_two_sided() &&
                                 stream_->role.peer == PeerKind::perftest_ng;
  if (stream_->role.passive() && stream_->spins()) watch_passively(*loop);
  while (!stream_->role.passive()) {
    watch({}, [&] {
      loop->run(start);
      loop->drain();
    });
    if (loop->has_ended()) stop_->raise_as_good_end();
    const SideCounts own = loop->counts();
    if (stop_->is_good_end()) report_cut_period(period_of(*loop, own, {}));
    if (stop_->raised()) break;
    const SideCounts theirs =
        needs_peers_count ? parts_.peer->exchange_counts({}, own) : SideCounts{};
    if (stop_->raised()) break;
    report_period(period_of(*loop, own, theirs));
    // Each period starts the watchdog's check afresh, and may be shorter than the timeout.
    if (const Duration timeout = stream_->progress_timeouts.front();
        !stream_->raw && !parts_.plan->control.connectionless &&
        parts_.watchdog->time_without_progress() >= timeout)
      throw no_progress(timeout);
    announce_loop({});
    loop->next_period();
  }
  judge_last_wait();
  if (stop_->is_good_end() && stream_->raw) loop->finish();
  parts_.peer->end_endless_run(loop->counts());
}

}  // namespace perftest
