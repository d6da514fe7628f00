#include "run/rounds.h"

#include <algorithm>
#include <utility>

#include "host/sysfs.h"
#include "run/row_context.h"

namespace perftest {

void Rounds::measure() {
  Background* const background = parts_.crew->background();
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
    if (workload.for_ever) {
      run_for_ever();
    } else if (auto row = run({.size_index = size_index,
                               .load_index = index / workload.repeats,
                               .repeat = static_cast<std::uint32_t>(index % workload.repeats)})) {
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
    parts_.watchdog->expect_progress(plan.control.patience.at(step.size_index));
  Pulses& pulses = parts_.watchdog->pulses();
  for (Pulse& pulse : pulses.each()) pulse.absent = {};
  const Instant began_at = steady_now();
  try {
    std::optional<Attendance> attendance;
    if (!parts_.crew->has_threads()) attendance.emplace(pulses.each().front());
    loop();
  } catch (const Error& problem) {
    stop_->raise(problem);
  }
  parts_.watchdog->expect_progress(std::nullopt);
  if (step.is_warm_up) return;
  parts_.witness->loop_ended(steady_now() - began_at, pulses);
  parts_.observer->loop_ended();
}

// The peer's CPU takes no part, so it is not told.
void Rounds::warm_up_alone(std::size_t size_index) {
  const auto traffic = parts_.crew->prepare_own_warm_up(size_index);
  watch({.size_index = size_index, .is_warm_up = true}, [&] {
    traffic->lead({});
    traffic->follow();
  });
  stop_->throw_if_raised();
}

void Rounds::announce_loop(Step step) const {
  if (parts_.plan->role.passive()) return;
  const Placement& placement = parts_.station->placement();
  Cpus busy = parts_.crew->has_threads() ? parts_.crew->cpus() : Cpus{current_cpu().cpu};
  if (parts_.plan->workload.both_run_loops()) busy.merge(Cpus(placement.other_seat));
  Cpus spare = placement.housekeeping;
  std::erase_if(spare, [&](unsigned cpu) { return busy.contains(cpu); });
  parts_.observer->loop_begins({step.size_index, &parts_.watchdog->pulses(), parts_.crew->live(),
                                parts_.station->clock().rate(), spare});
}

// A receiver gives its first credits as it is made, so the pulses are cleared before that.
std::unique_ptr<Traffic> Rounds::prepare(Step step) {
  for (Pulse& pulse : parts_.watchdog->pulses().each()) pulse.begin_round();
  drops_.begin_round();
  return parts_.crew->prepare(step);
}

// The target of plain UC writes runs no loop, and only sleeps until the sender has ended.
void Rounds::watch_passively(Traffic& traffic) try {
  traffic.lead({});
  traffic.follow();
} catch (const Error& problem) {
  stop_->raise(problem);
}

Ticks Rounds::await_start(Step step) {
  if (!step.is_warm_up) announce_loop(step);
  const Duration ahead = parts_.peer->ready(step) - steady_now();
  const Clock& clock = parts_.station->clock();
  const Ticks now = clock.now();
  if (!step.is_warm_up) gauges_.begin();
  return now + clock.rate().ticks(ahead) - std::min(now, clock.rate().ticks(-ahead));
}

std::optional<Row> Rounds::run(Step step) {
  const Role& role = parts_.plan->role;
  const auto traffic = prepare(step);
  const Ticks start = await_start(step);
  Background* const background = parts_.crew->background();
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
  Tally own = traffic->tally();
  own.series = parts_.crew->series();
  own.partial = stop_->raised();
  own.dropped_by_receiver = drops_.in(own);
  if (!step.is_warm_up) parts_.witness->stream_ended(own, parts_.watchdog->pulses());
  const Tally theirs = parts_.peer->exchange_tallies(step, own);
  if (step.is_warm_up) return std::nullopt;
  auto row = row_of(*traffic, step, own, theirs);
  if (!row) return row;
  row->background_bits_per_second = beside;
  if (own.sent && !parts_.plan->raw) row->qp_messages = own.sent->lanes;
  return row;
}

std::optional<Row> Rounds::row_of(Traffic& traffic, Step step, const Tally& own,
                                  const Tally& theirs) {
  auto row = traffic.row(own, theirs);
  if (!row) return row;
  add_context(*row, {parts_.plan, parts_.crew, step, &own, &theirs});
  gauges_.add_to(*row);
  return row;
}

void Rounds::report_period(Traffic& traffic, Tally own, const Tally& theirs) {
  own.dropped_by_receiver = drops_.in(own);
  parts_.observer->assessed(parts_.witness->end_period(), std::nullopt);
  auto row = row_of(traffic, {}, own, theirs);
  if (!row) return;
  const Verdict verdict = parts_.evidence->add_period(*row);
  parts_.observer->measured(std::move(*row));
  parts_.observer->period_judged(verdict);
}

// The queues stay full from one period to the next. One that is cut short gives no row, unless it
// is the first, and no limit would be judged on it.
void Rounds::run_for_ever() {
  const Plan& plan = *parts_.plan;
  const auto traffic = prepare({});
  const Ticks start = await_start({});
  stop_->end_well_on_interrupt();
  const bool needs_peers_count = plan.workload.bidirectional && !plan.workload.is_two_sided() &&
                                 plan.role.peer == PeerKind::perftest_ng;
  const Output& output = plan.output;
  bool reports_short_period =
      output.requirements.empty() && !output.least_bandwidth && !output.least_mpps;
  while (!plan.role.passive()) {
    watch({}, [&] {
      traffic->lead(start);
      traffic->follow();
    });
    if (traffic->has_ended()) stop_->raise_as_good_end();
    const Tally own = traffic->tally();
    if (stop_->is_good_end() && reports_short_period) {
      report_period(*traffic, own, {});
      break;
    }
    if (stop_->raised()) break;
    const Tally theirs = needs_peers_count ? parts_.peer->exchange_tallies({}, own) : Tally{};
    if (stop_->raised()) break;
    report_period(*traffic, own, theirs);
    reports_short_period = false;
    announce_loop({});
    traffic->next_period();
  }
  if (stop_->is_good_end()) traffic->wind_up();
  parts_.peer->end_endless_run(traffic->tally());
}

}  // namespace perftest
