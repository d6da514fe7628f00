#include "run/rounds.h"

#include <algorithm>
#include <utility>

#include "host/sysfs.h"
#include "run/measurement_context.h"

namespace perftest {

void Rounds::measure() {
  Background* const background = parts_.workers->background();
  if (background != nullptr) background->begin();
  for (std::size_t index = 0; index < parts_.plan->workload.sizes.size(); ++index)
    measure_size(index);
  // Before the peer's queue pairs go.
  if (background != nullptr) background->end();
}

void Rounds::measure_size(std::size_t size_index) {
  const Plan& plan = *parts_.plan;
  const Workload& workload = plan.workload;
  if (workload.own_warm_up > 0 && plan.role.sends) warm_up_alone(size_index);
  // A latency loop warms up within its round, where no pause can undo it. Frames have no rounds.
  if (workload.added_warm_up > 0 && !workload.test.is_latency() && !plan.raw)
    static_cast<void>(run({.size_index = size_index, .is_warm_up = true}));
  stop_->throw_if_raised();
  for (std::size_t index = 0; index < workload.rounds() / workload.sizes.size(); ++index) {
    if (workload.is_one_endless_round()) {
      run_endless();
    } else if (workload.endless) {
      run_periods();
    } else if (auto row =
                   run({.size_index = size_index,
                        .load_index = index / workload.repeat_count,
                        .repeat = static_cast<std::uint32_t>(index % workload.repeat_count)})) {
      parts_.evidence->add(*row);
      parts_.observer->measured(std::move(*row));
    }
    stop_->throw_if_raised();
  }
}

// A failure in the loop raises the stop, so that what came before it is still reported.
void Rounds::watch(Step step, const auto& loop) {
  const Plan& plan = *parts_.plan;
  // With no control connection, a loop keeps its own watch, or silence is no fault.
  if (!plan.raw && !plan.control.connectionless)
    parts_.watchdog->expect_progress(plan.control.progress_timeouts.at(step.size_index));
  ProgressSet& progress_set = parts_.watchdog->progress_set();
  for (Progress& progress : progress_set.each()) progress.absent = {};
  const Instant began_at = steady_now();
  try {
    std::optional<OffCpuTimer> off_cpu;
    if (!parts_.workers->has_threads()) off_cpu.emplace(progress_set.each().front());
    loop();
  } catch (const Error& problem) {
    stop_->raise(problem);
  }
  parts_.watchdog->expect_progress(std::nullopt);
  if (step.is_warm_up) return;
  parts_.environment->loop_ended(steady_now() - began_at, progress_set);
  parts_.observer->loop_ended();
}

// The peer's CPU takes no part, so it is not told.
void Rounds::warm_up_alone(std::size_t size_index) {
  const auto traffic = parts_.workers->prepare_own_warm_up(size_index);
  watch({.size_index = size_index, .is_warm_up = true}, [&] {
    traffic->lead({});
    traffic->follow();
  });
  stop_->throw_if_raised();
}

void Rounds::announce_loop(Step step) const {
  if (parts_.plan->role.passive()) return;
  const Placement& placement = parts_.local_host->placement();
  Cpus busy = parts_.workers->has_threads() ? parts_.workers->cpus() : Cpus{current_cpu().cpu};
  if (parts_.plan->workload.both_run_loops()) busy.merge(Cpus(placement.other_end));
  Cpus spare = placement.housekeeping;
  std::erase_if(spare, [&](unsigned cpu) { return busy.contains(cpu); });
  parts_.observer->loop_begins({step.size_index, &parts_.watchdog->progress_set(),
                                parts_.workers->live(), parts_.local_host->clock().rate(), spare});
}

// A receiver gives its first credits as it is made, so the progress counters are cleared before
// that.
std::unique_ptr<Loop> Rounds::prepare(Step step) {
  for (Progress& progress : parts_.watchdog->progress_set().each()) progress.begin_round();
  drops_.begin_round();
  return parts_.workers->prepare(step);
}

// The target of plain UC writes runs no loop, and only sleeps until the sender has ended.
void Rounds::watch_passively(Loop& traffic) try {
  traffic.lead({});
  traffic.follow();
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

std::optional<Measurement> Rounds::run(Step step) {
  const Role& role = parts_.plan->role;
  stop_->sleep_until(next_round_at_);
  const auto traffic = prepare(step);
  const Ticks start = await_start(step);
  const Instant began_at = steady_now();
  Background* const background = parts_.workers->background();
  if (background != nullptr) background->mark();
  if (!role.passive())
    watch(step, [&] {
      traffic->lead(start);
      try {
        if (role.leads && !stop_->raised()) parts_.peer->done_sending(traffic->sent_by_each());
      } catch (const Error& problem) {
        stop_->raise(problem);  // threads that are following must end before they are counted
      }
      traffic->follow();
    });
  if (role.passive() && parts_.plan->workload.watches_writes) watch_passively(*traffic);
  const auto beside = background != nullptr ? background->bits_per_second() : std::nullopt;
  SideCounts own = traffic->side_counts();
  // A round starts with a burst, so the last one's messages must first have had their time.
  if (const auto& paces = parts_.plan->paces; own.sent && !paces.empty())
    next_round_at_ = began_at + paces.at(step.size_index).time_for(own.sent->total);
  own.series = parts_.workers->series();
  own.partial = stop_->raised();
  own.dropped_by_receiver = drops_.in(own);
  if (!step.is_warm_up) parts_.environment->stream_ended(own, parts_.watchdog->progress_set());
  SideCounts theirs = parts_.peer->exchange_counts(step, own);
  if (stop_->is_good_end()) count_cut_round(*traffic, own, theirs);
  if (step.is_warm_up) return std::nullopt;
  auto row = row_of(*traffic, step, own, theirs);
  if (!row) return row;
  row->background_bits_per_second = beside;
  if (own.sent && !parts_.plan->raw) row->qp_messages = own.sent->by_qp;
  return row;
}

// The end of an endless run cuts a round short, with messages in flight. Both senders have stopped.
void Rounds::count_cut_round(Loop& traffic, SideCounts& own, SideCounts& theirs) {
  own.partial = false;
  if (parts_.plan->workload.is_two_sided() && !parts_.plan->raw) {
    traffic.wind_up();
    if (own.received) own.received->total = traffic.side_counts().received->total;
    theirs = parts_.peer->exchange_counts({}, own);
    if (!theirs.partial) return;
  }
  // Nothing can be counted here, but a long silence of the target still shows a dead path.
  const bool was_silent = own.sent && own.sent->last_arrival && own.sent->span &&
                          own.sent->last_arrival->seconds + 0.5 < own.sent->span->seconds;
  own.changes_seen.reset();
  theirs = {.changes_seen = was_silent ? theirs.changes_seen : std::nullopt};
}

std::optional<Measurement> Rounds::row_of(Loop& traffic, Step step, const SideCounts& own,
                                          const SideCounts& theirs) {
  auto row = traffic.row(own, theirs);
  if (!row) return row;
  add_context(*row, {parts_.plan, parts_.workers, step, &own, &theirs});
  counter_sampler_.add_to(*row);
  return row;
}

std::optional<Measurement> Rounds::period_of(Loop& traffic, SideCounts own,
                                             const SideCounts& theirs) {
  own.dropped_by_receiver = drops_.in(own);
  return row_of(traffic, {}, own, theirs);
}

// It is too short for any limit on a rate. So it is a row only where there is no other, and
// otherwise what went wrong in it counts against the last whole period.
void Rounds::report_cut_period(std::optional<Measurement> row) {
  const Output& output = parts_.plan->output;
  if (!row) return;
  if (parts_.evidence->has_period())
    parts_.evidence->extend_period(*row);
  else if (output.requirements.empty() && !output.least_bandwidth && !output.least_mpps)
    report_period(std::move(row));
}

void Rounds::report_period(std::optional<Measurement> row) {
  const Conditions conditions = parts_.environment->end_period();
  if (!row) return;
  const Verdict verdict = parts_.evidence->add_period(*row);
  if (parts_.plan->role.passive()) return;
  parts_.observer->assessed(conditions, std::nullopt);
  parts_.observer->measured(std::move(*row));
  parts_.observer->period_judged(verdict);
}

// Loss can be counted only when nothing is in flight, so each period is a round of its own.
void Rounds::run_periods() {
  const Duration timeout = parts_.plan->control.progress_timeouts.front();
  stop_->end_well_on_interrupt();
  try {
    for (Duration dead_for{};;) {
      auto row = run({});
      if (stop_->is_good_end()) report_cut_period(std::exchange(row, std::nullopt));
      stop_->throw_if_raised();
      const bool is_dead = !row || row->messages == 0;
      dead_for = is_dead ? dead_for + parts_.plan->workload.timing->duration : Duration{};
      report_period(std::move(row));
      if (dead_for >= timeout) throw no_progress(timeout);
    }
  } catch (const Error&) {
    if (!stop_->is_good_end()) throw;
  }
  parts_.peer->end_endless_run({});
}

// The queues stay full from one period to the next.
void Rounds::run_endless() {
  const Plan& plan = *parts_.plan;
  const auto traffic = prepare({});
  const Ticks start = await_start({});
  stop_->end_well_on_interrupt();
  const bool needs_peers_count = plan.workload.bidirectional && !plan.workload.is_two_sided() &&
                                 plan.role.peer == PeerKind::perftest_ng;
  while (!plan.role.passive()) {
    watch({}, [&] {
      traffic->lead(start);
      traffic->follow();
    });
    if (traffic->has_ended()) stop_->raise_as_good_end();
    const SideCounts own = traffic->side_counts();
    if (stop_->is_good_end()) report_cut_period(period_of(*traffic, own, {}));
    if (stop_->raised()) break;
    const SideCounts theirs =
        needs_peers_count ? parts_.peer->exchange_counts({}, own) : SideCounts{};
    if (stop_->raised()) break;
    report_period(period_of(*traffic, own, theirs));
    announce_loop({});
    traffic->next_period();
  }
  if (stop_->is_good_end() && plan.raw) traffic->wind_up();
  parts_.peer->end_endless_run(traffic->side_counts());
}

}  // namespace perftest
