#include "run/rounds.h"

#include <algorithm>
#include <utility>

#include "host/sysfs.h"

namespace perftest {

namespace {

std::uint64_t messages_offered(const Plan& plan, const Tally& own, const Tally& theirs,
                               const Row& row) {
  const auto total = [](const std::optional<Count>& count) { return count ? count->total : 0; };
  const std::uint64_t sent = plan.workload.test.is_latency()
                                 ? std::max(total(own.sent), total(theirs.sent))
                                 : total(own.sent) + total(theirs.sent);
  return std::max(sent, own.received ? own.received->total + row.lost.value_or(0) : 0);
}

}  // namespace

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
    if (workload.for_ever)
      run_for_ever();
    else
      report(run({.size_index = size_index,
                  .load_index = index / workload.repeats,
                  .repeat = static_cast<std::uint32_t>(index % workload.repeats)}));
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

Ticks Rounds::await_start(Step step) {
  for (Pulse& pulse : parts_.watchdog->pulses().each()) pulse.begin_round();
  if (!step.is_warm_up) announce_loop(step);
  const Duration ahead = parts_.peer->ready(step) - steady_now();
  const Clock& clock = parts_.station->clock();
  const Ticks now = clock.now();
  if (!step.is_warm_up) gauges_.begin();
  return now + clock.rate().ticks(ahead) - std::min(now, clock.rate().ticks(-ahead));
}

std::optional<Row> Rounds::run(Step step) {
  const Role& role = parts_.plan->role;
  const auto traffic = parts_.crew->prepare(step);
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
  const auto beside = background != nullptr ? background->bits_per_second() : std::nullopt;
  Tally own = traffic->tally();
  own.series = parts_.crew->series();
  own.partial = stop_->raised();
  if (!step.is_warm_up) parts_.witness->stream_ended(own, parts_.watchdog->pulses());
  const Tally theirs = parts_.peer->exchange_tallies(step, own);
  auto row = traffic->row(own, theirs);
  if (!row) return row;
  row->offered_messages = messages_offered(*parts_.plan, own, theirs, *row);
  row->repeat = step.repeat;
  row->background_bits_per_second = beside;
  row->series = own.series.empty() ? theirs.series : own.series;
  if (own.sent && !parts_.plan->raw) row->qp_messages = own.sent->lanes;
  return row;
}

// The queues stay full from one period to the next. One that is cut short gives no row.
void Rounds::run_for_ever() {
  const Plan& plan = *parts_.plan;
  const auto traffic = parts_.crew->prepare({});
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
