#include "run/run.h"

#include <fmt/core.h>

#include "run/verdict.h"
#include "run/worker.h"

namespace perftest {
namespace {

Ticks in_ticks(Instant instant, const Clock& clock) {
  const Duration ahead = instant - steady_now();
  const Ticks now = clock.now();
  return now + clock.rate().ticks(ahead) - std::min(now, clock.rate().ticks(-ahead));
}

class Rounds {
 public:
  Rounds(const Plan& plan, Worker& worker, const Clock& clock, Dialect& peer, Watchdog& watchdog)
      : plan_(&plan), worker_(&worker), clock_(&clock), peer_(&peer), watchdog_(&watchdog) {}

  // A failure in the loop raises the stop, so that what came before it is still reported.
  std::optional<Row> run(Step step) {
    Stop& stop = watchdog_->stop();
    const auto traffic = worker_->prepare(step);
    const Ticks start = in_ticks(peer_->ready(step), *clock_);
    if (!plan_->role.passive()) {
      if (!plan_->raw) watchdog_->expect_progress(plan_->control.patience.at(step.size_index));
      try {
        traffic->lead(start);
        if (plan_->role.leads && !stop.raised())
          peer_->done_sending(traffic->tally().sent.value_or(Count{}).total);
        traffic->follow();
      } catch (const Error& problem) {
        stop.raise(problem);
      }
      watchdog_->expect_progress(std::nullopt);
    }
    Tally own = traffic->tally();
    own.partial = stop.raised();
    const Tally theirs = peer_->exchange_tallies(step, own);
    return traffic->row(own, theirs);
  }

 private:
  const Plan* plan_;
  Worker* worker_;
  const Clock* clock_;
  Dialect* peer_;
  Watchdog* watchdog_;
};

Setup connect(Worker& worker, const Station& station, Dialect& peer) {
  const auto local = worker.endpoints();
  auto remote = peer.exchange_endpoints(local);
  worker.connect(remote);
  peer.connected();
  const Port& port = station.port();
  return {.device = port.device.name,
          .device_kind = name_of(port.device.kind),
          .is_ethernet = port.is_ethernet,
          .numa_node = station.placement().numa_node,
          .posting = worker.granted().posting,
          .inline_bytes = worker.granted().inline_bytes,
          .outstanding_reads = worker.granted().outstanding_reads,
          .local = {local.begin(), local.end()},
          .remote = std::move(remote),
          .clock = std::string(station.clock().name()),
          .clock_rate = station.clock().rate(),
          .clock_resolution_ns = station.clock().resolution_ns()};
}

void measure(const Plan& plan, Rounds& rounds, Stop& stop, Verdict& verdict, Observer& observer) {
  // A latency loop warms up within its round, where no pause can undo it. Frames have no rounds.
  const bool warms_up =
      plan.workload.added_warm_up > 0 && !plan.workload.test.is_latency() && !plan.raw;
  for (std::size_t index = 0; index < plan.workload.sizes.size(); ++index) {
    if (warms_up) rounds.run({.size_index = index, .is_warm_up = true});
    stop.throw_if_raised();
    if (auto row = rounds.run({.size_index = index})) {
      verdict.add(*row);
      observer.measured(std::move(*row));
    }
    stop.throw_if_raised();
  }
}

}  // namespace

Error as_error(const std::exception& problem) {
  if (const auto* error = dynamic_cast<const Error*>(&problem)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&problem) != nullptr) return Error("out of memory");
  return Error(problem.what());
}

void run(const Request& request, Side side, const Station& station, Dialect& peer,
         Watchdog& watchdog, Observer& observer) {
  const Capabilities& capabilities = station.port().capabilities;
  // Outside the try block, so that the peer hears the reason before our QPs go.
  Plan plan;
  std::optional<Worker> worker;
  Verdict verdict(plan);
  try {
    const Introduction own{.offer = make_offer(request, capabilities), .machine = station.facts()};
    const Introduction theirs = peer.introduce(own);
    plan = make_plan(request, side, capabilities, theirs.offer);
    peer.agree(plan);
    observer.agreed(plan);

    Setup setup = connect(worker.emplace(plan, station, watchdog), station, peer);
    setup.local_machine = own.machine;
    setup.remote_machine = theirs.machine;
    observer.connected(setup);

    Rounds rounds(plan, *worker, station.clock(), peer, watchdog);
    measure(plan, rounds, watchdog.stop(), verdict, observer);
    peer.close();
  } catch (const std::exception& problem) {
    peer.abort(as_error(problem));
    throw;
  }
  verdict.throw_unless_good();
}

}  // namespace perftest
