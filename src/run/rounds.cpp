#include "run/rounds.h"

#include <algorithm>
#include <utility>

namespace perftest {

void Rounds::measure() {
  const Plan& plan = *parts_.plan;
  // A latency loop warms up within its round, where no pause can undo it. Frames have no rounds.
  const bool warms_up =
      plan.workload.added_warm_up > 0 && !plan.workload.test.is_latency() && !plan.raw;
  for (std::size_t index = 0; index < plan.workload.sizes.size(); ++index) {
    if (plan.workload.own_warm_up > 0 && plan.role.sends) warm_up_alone(index);
    if (warms_up) static_cast<void>(run({.size_index = index, .is_warm_up = true}));
    stop_->throw_if_raised();
    if (plan.workload.for_ever)
      run_for_ever();
    else
      report(run({.size_index = index}));
    stop_->throw_if_raised();
  }
}

// A failure in the loop raises the stop, so that what came before it is still reported.
void Rounds::watch(Step step, const auto& loop) {
  const Plan& plan = *parts_.plan;
  // With no control connection, a loop keeps its own watch, or silence is no fault.
  if (!plan.raw && !plan.control.connectionless)
    parts_.watchdog->expect_progress(plan.control.patience.at(step.size_index));
  if (!step.is_warm_up) parts_.witness->loop_begins();
  try {
    loop();
  } catch (const Error& problem) {
    stop_->raise(problem);
  }
  parts_.watchdog->expect_progress(std::nullopt);
  if (step.is_warm_up) return;
  parts_.witness->loop_ended();
  parts_.observer->loop_ended();
}

// The peer's CPU takes no part, so it is not told.
void Rounds::warm_up_alone(std::size_t size_index) {
  const auto traffic = parts_.worker->prepare_own_warm_up(size_index);
  watch({.size_index = size_index, .is_warm_up = true}, [&] { traffic->lead({}); });
  stop_->throw_if_raised();
}

void Rounds::announce_loop(Step step) const {
  if (parts_.plan->role.passive()) return;
  const Placement& placement = parts_.station->placement();
  Cpus spare = placement.housekeeping;
  if (parts_.plan->workload.both_run_loops())
    std::erase_if(spare, [&](unsigned cpu) { return placement.other_seat.contains(cpu); });
  parts_.observer->loop_begins(step.size_index, parts_.watchdog->pulse(), spare);
}

Ticks Rounds::await_start(Step step) {
  parts_.watchdog->pulse().begin_round();
  if (!step.is_warm_up) announce_loop(step);
  const Duration ahead = parts_.peer->ready(step) - steady_now();
  const Clock& clock = parts_.station->clock();
  const Ticks now = clock.now();
  if (!step.is_warm_up) gauges_.begin();
  return now + clock.rate().ticks(ahead) - std::min(now, clock.rate().ticks(-ahead));
}

std::optional<Row> Rounds::run(Step step) {
  const Role& role = parts_.plan->role;
  const auto traffic = parts_.worker->prepare(step);
  const Ticks start = await_start(step);
  if (!role.passive())
    watch(step, [&] {
      traffic->lead(start);
      if (role.leads && !stop_->raised())
        parts_.peer->done_sending(traffic->tally().sent.value_or(Count{}).total);
      traffic->follow();
    });
  Tally own = traffic->tally();
  own.partial = stop_->raised();
  if (!step.is_warm_up) parts_.witness->stream_ended(own, parts_.watchdog->pulse());
  const Tally theirs = parts_.peer->exchange_tallies(step, own);
  return traffic->row(own, theirs);
}

// The queues stay full from one period to the next. One that is cut short gives no row.
void Rounds::run_for_ever() {
  const Plan& plan = *parts_.plan;
  const auto traffic = parts_.worker->prepare({});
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
    if (stop_->raised()) break;
    const Tally own = traffic->tally();
    const Tally theirs = needs_peers_count ? parts_.peer->exchange_tallies({}, own) : Tally{};
    if (stop_->raised()) break;
    parts_.observer->assessed(parts_.witness->end_period(), std::nullopt);
    report(traffic->row(own, theirs));
    announce_loop({});
    traffic->next_period();
  }
  if (stop_->is_good_end()) traffic->wind_up();
  parts_.peer->end_endless_run(traffic->tally());
}

void Rounds::report(std::optional<Row> row) {
  if (!row) return;
  gauges_.add_to(*row);
  parts_.verdict->add(*row);
  parts_.observer->measured(std::move(*row));
}

}  // namespace perftest
