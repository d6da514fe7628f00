#include "run/run.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>

#include "parameters/study_refusals.h"
#include "run/diagnosis.h"
#include "run/evidence_log.h"
#include "run/rounds.h"
#include "run/worker_pool.h"
#include "util/text.h"

namespace perftest {
namespace {

Setup connect(WorkerPool& workers, const LocalHost& local_host, ControlProtocol& peer) {
  const Worker& worker = workers.first();
  auto local = workers.qp_addresses();
  auto remote = workers.connect(peer);
  std::vector<std::string> devices;
  for (const Port& each : local_host.ports()) devices.push_back(each.device.name);
  std::vector<GpuSetup> gpus;
  for (const Gpu& gpu : local_host.gpus())
    gpus.push_back({gpu.facts, *workers.worker(gpus.size()).gpu_registration()});
  const Port& port = worker.ports().front();
  return {.device = join(devices, ","),
          .device_kind = name_of(port.device.kind),
          .is_ethernet = port.is_ethernet,
          .is_iwarp = port.capabilities.is_iwarp,
          .second_gid_index = worker.ports().size() > 1
                                  ? worker.ports().back().capabilities.gid_index
                                  : std::nullopt,
          .has_static_rate = worker.caps().has_static_rate,
          .numa_node = local_host.placement().numa_node,
          .posting = worker.caps().posting,
          .inline_bytes = worker.caps().inline_bytes,
          .outstanding_reads = worker.caps().outstanding_reads,
          .gpus = std::move(gpus),
          .local = std::move(local),
          .remote = std::move(remote),
          .clock = std::string(local_host.clock().name()),
          .clock_rate = local_host.clock().rate(),
          .clock_resolution_ns = local_host.clock().resolution_ns()};
}

// Two ends that both spin need a CPU for each of their threads.
std::optional<std::string> shared_cpus(const Plan& plan, const Offer& own, const Offer& theirs) {
  Cpus common;
  std::ranges::set_intersection(own.cpus, theirs.cpus, std::inserter(common, common.end()));
  const std::size_t in_all = own.cpus.size() + theirs.cpus.size() - common.size();
  const bool are_too_few = plan.workload.both_run_loops() && !plan.queues.events &&
                           !common.empty() && in_all < 2 * std::size_t{plan.workload.threads};
  const bool is_one_machine = !own.boot_id.empty() && own.boot_id == theirs.boot_id;
  return are_too_few && is_one_machine && plan.role.peer == PeerKind::perftest_ng
             ? std::optional(show_cpus(common))
             : std::nullopt;
}

PeerInfo info_for(const Options& options, const Capabilities& capabilities,
                  const LocalHost& local_host) {
  PeerInfo own{.offer = make_offer(options, capabilities), .machine = local_host.facts()};
  own.offer.boot_id = first_line_of("/proc/sys/kernel/random/boot_id").value_or("");
  own.offer.cpus = local_host.placement().traffic;
  return own;
}

// The two ends share their verdicts, since each may know what the other cannot.
Closing share_verdicts(const Plan& plan, Closing own, EvidenceLog& evidence, const auto& exchange) {
  if (const Verdict verdict = evidence.verdict(); verdict.failure && !verdict.is_own_limit)
    own.failure = verdict.failure->what();
  Closing theirs = exchange(own);
  if (theirs.failure)
    evidence.hear_of_failure(fmt::format("the run failed at the {}: {}",
                                         name_in(side_names, other(plan.role.side)),
                                         *theirs.failure));
  return theirs;
}

}  // namespace

void open_and_run(const Options& options, Side side, const std::optional<CmRoute>& route,
                  ControlProtocol& peer, Watchdog& watchdog, Observer& observer) {
  std::optional<LocalHost> local_host;
  try {
    local_host.emplace(options, CoreShare::alone, watchdog, route);
  } catch (const std::exception& problem) {
    peer.abort(as_error(problem));
    throw;
  }
  run(options, side, *local_host, peer, watchdog, observer);
}

Error as_error(const std::exception& problem) {
  if (const auto* error = dynamic_cast<const Error*>(&problem)) return *error;
  if (dynamic_cast<const std::bad_alloc*>(&problem) != nullptr) return Error("out of memory");
  return Error(problem.what());
}

void run(const Options& options, Side side, const LocalHost& local_host, ControlProtocol& peer,
         Watchdog& watchdog, Observer& observer) {
  Capabilities capabilities = local_host.port().capabilities;
  if (const auto address = peer.local_address())
    follow_route(capabilities, local_host.port().usable_gids, gid_of(*address));
  // Outside the try block, so that the peer hears the reason before our QPs go.
  Plan plan;
  std::optional<WorkerPool> workers;
  std::optional<EnvironmentRecorder> environment;
  std::optional<Setup> setup;
  std::optional<EvidenceLog> evidence;
  try {
    const PeerInfo own = info_for(options, capabilities, local_host);
    PeerInfo theirs = peer.exchange_hellos(own);
    plan = make_plan(options, side, capabilities, theirs.offer);
    peer.agree(plan, theirs.offer);
    plan.queues.reorders = plan.queues.reorders && theirs.offer.reorders;
    const bool shares_host =
        plan.control.loopback ||
        (theirs.machine.contains("host") && theirs.machine.at("host") == own.machine.at("host"));
    refuse_starvation(plan, static_cast<std::uint32_t>(local_host.cpus().size()), shares_host);
    plan.shared_cpus = shared_cpus(plan, own.offer, theirs.offer);
    evidence.emplace(plan);
    observer.agreed(plan);

    environment.emplace(plan, local_host);
    setup = connect(workers.emplace(plan, local_host, watchdog), local_host, peer);
    setup->local_machine = own.machine;
    setup->remote_machine = theirs.machine;
    observer.connected(*setup);

    Rounds({.plan = &plan,
            .local_host = &local_host,
            .workers = &*workers,
            .peer = &peer,
            .watchdog = &watchdog,
            .evidence = &*evidence,
            .environment = &*environment,
            .observer = &observer})
        .measure();
    const Conditions conditions = environment->conditions();
    const auto close = std::bind_front(&ControlProtocol::close, &peer);
    observer.assessed(
        conditions, share_verdicts(plan, {.conditions = conditions}, *evidence, close).conditions);
  } catch (const std::exception& problem) {
    const Error reason = as_error(problem);
    peer.abort(reason);
    observer.loop_ended();
    if (setup && !watchdog.stop().is_good_end())
      observer.assessed(environment->conditions(), std::nullopt);
    if (!setup) throw;
    if (reason.is_on_path())
      evidence->stop(diagnose_path(reason, plan, *setup, local_host, peer));
    else if (!plan.workload.endless || !watchdog.stop().is_good_end())
      evidence->stop(reason);
    else
      share_verdicts(plan, {}, *evidence,
                     std::bind_front(&ControlProtocol::close_after_stop, &peer));
  }
  const Verdict verdict = evidence->verdict();
  observer.judged(verdict);
  // A signal only cuts this short.
  std::array stopped{pollfd{.fd = watchdog.stop().descriptor(), .events = POLLIN}};
  if (plan.control.wait_before_release > Duration::zero() && !evidence->has_stopped())
    await_any(stopped, steady_now() + plan.control.wait_before_release);
  if (verdict.failure) throw Error(*verdict.failure);
}

}  // namespace perftest
