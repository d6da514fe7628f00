#include "run/run.h"

#include <fmt/format.h>

#include <functional>

#include "options/make_plan.h"
#include "run/evidence_log.h"
#include "run/rounds.h"
#include "run/streams.h"
#include "util/text.h"

namespace perftest {
namespace {

// Lists the addresses and the domains of all the threads.
std::optional<FabricSetup> fabric_setup_of(const WorkerPool& workers) {
  std::optional<FabricSetup> all = workers.worker(0).connection().info().fabric;
  for (std::size_t thread = 1; all && thread < workers.size(); ++thread) {
    const FabricSetup more = workers.worker(thread).connection().info().fabric.value();
    all->local.insert(all->local.end(), more.local.begin(), more.local.end());
    all->remote.insert(all->remote.end(), more.remote.begin(), more.remote.end());
    if (std::ranges::count(split(all->domain, ','), more.domain) == 0)
      all->domain += ',' + more.domain;
  }
  return all;
}

Setup connect(Streams& streams, const LocalHost& local_host, ControlProtocol& peer) {
  const WorkerPool& workers = streams.measured();
  auto local = workers.qp_addresses();
  auto remote = streams.connect(peer);
  std::vector<std::string> devices;
  for (const PortInfo& each : local_host.ports()) devices.push_back(each.device);
  std::vector<GpuSetup> gpus;
  for (const Gpu& gpu : local_host.gpus())
    gpus.push_back({gpu.facts, *workers.worker(gpus.size()).connection().info().gpu_registration});
  const ConnectionInfo info = workers.worker(0).connection().info();
  const PortInfo& port = info.ports.front();
  return {.device = join(devices, ","),
          .device_kind = std::string(name_in(device_kind_names, port.kind)),
          .is_ethernet = port.is_ethernet,
          .is_iwarp = port.capabilities.is_iwarp,
          .second_gid_index =
              info.ports.size() > 1 ? info.ports.back().capabilities.gid_index : std::nullopt,
          .has_static_rate = info.has_static_rate,
          .numa_node = local_host.placement().numa_node,
          .posting = info.posting,
          .inline_bytes = info.inline_bytes,
          .outstanding_reads = info.outstanding_reads,
          .gpus = std::move(gpus),
          .fabric = fabric_setup_of(workers),
          .local = std::move(local),
          .remote = std::move(remote),
          .clock = std::string(local_host.clock().name()),
          .clock_rate = local_host.clock().rate(),
          .clock_resolution_ns = local_host.clock().resolution_ns()};
}

// Upstream says whether it reorders only once it knows the test, so a draft plan comes first.
Plan agree_on_plan(const Options& options, Side side, const Capabilities& capabilities,
                   Offer theirs, ControlProtocol& peer) {
  Plan draft = make_plan(options, side, capabilities, theirs);
  const bool reordered = theirs.reorders;
  peer.agree(draft, theirs);
  return theirs.reorders == reordered ? draft : make_plan(options, side, capabilities, theirs);
}

// The two ends share their verdicts, since each may know what the other cannot.
Closing share_verdicts(const Plan& plan, Closing own, EvidenceLog& evidence, const auto& exchange) {
  if (const Verdict verdict = evidence.verdict(); verdict.failure && !verdict.is_own_limit)
    own.failure = verdict.failure->what();
  Closing theirs = exchange(own);
  if (theirs.failure)
    evidence.hear_of_failure(fmt::format("the run failed at the {}: {}",
                                         name_in(side_names, other(plan.measured().role.side)),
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
    local_host.backend().prefer_source(capabilities, *address);
  // These outlive the try block, so that the peer hears the reason before our QPs are destroyed.
  std::optional<const Plan> agreed;
  std::optional<Streams> streams;
  std::optional<EnvironmentRecorder> environment;
  std::optional<Setup> setup;
  std::optional<EvidenceLog> evidence;
  try {
    const PeerInfo own{.offer = make_offer(options, capabilities), .machine = local_host.facts()};
    const PeerInfo theirs = peer.exchange_hellos(own);
    const Plan& plan =
        agreed.emplace(agree_on_plan(options, side, capabilities, theirs.offer, peer));
    const bool shares_host =
        plan.control.loopback ||
        (theirs.machine.contains("host") && theirs.machine.at("host") == own.machine.at("host"));
    refuse_starvation(plan, static_cast<std::uint32_t>(local_host.cpus().size()), shares_host);

    evidence.emplace(plan);
    observer.agreed(plan);

    local_host.backend().claim(plan);
    environment.emplace(plan, local_host);
    setup = connect(streams.emplace(plan, local_host, watchdog), local_host, peer);
    setup->xdp_mode = environment->xdp_mode();
    setup->local_machine = own.machine;
    setup->remote_machine = theirs.machine;
    observer.connected(*setup);

    Rounds({.plan = &plan,
            .local_host = &local_host,
            .streams = &*streams,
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
      evidence->stop(local_host.backend().diagnose(reason, agreed->measured(), *setup, peer));
    else if (!agreed->measured().workload.endless || !watchdog.stop().is_good_end())
      evidence->stop(reason);
    else
      share_verdicts(*agreed, {}, *evidence,
                     std::bind_front(&ControlProtocol::close_after_stop, &peer));
  }
  const Verdict verdict = evidence->verdict();
  observer.judged(verdict);
  // A signal only shortens this wait, and does not fail the run.
  std::array stopped{pollfd{.fd = watchdog.stop().descriptor(), .events = POLLIN}};
  if (agreed->control.wait_before_release > Duration::zero() && !evidence->has_stopped())
    await_any(stopped, steady_now() + agreed->control.wait_before_release);
  if (verdict.failure) throw Error(*verdict.failure);
}

}  // namespace perftest
