#include "parameters/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/mapping.h"
#include "parameters/defaults.h"
#include "parameters/limits.h"
#include "parameters/memory_plan.h"
#include "parameters/queue_plan.h"
#include "parameters/raw_refusals.h"
#include "parameters/refusals.h"
#include "parameters/service_plan.h"
#include "parameters/study_refusals.h"
#include "parameters/thread_plan.h"
#include "parameters/workload_plan.h"

namespace perftest {
namespace {

// The lower limits and the larger alignments of the two sides.
Offer negotiate(Offer own, const std::optional<Offer>& peer) {
  if (!peer) return own;
  own.kind = peer->kind;
  own.judges_loss = own.judges_loss || peer->judges_loss;
  own.has_gpu = own.has_gpu == true || peer->has_gpu == true;
  own.reorders = own.reorders && peer->reorders;
  // Only our own peer tells its port's rate.
  if (peer->kind == PeerKind::perftest_ng)
    own.link_bits_per_second = std::min(own.link_bits_per_second, peer->link_bits_per_second);
  own.mtu_bytes = std::min(own.mtu_bytes, peer->mtu_bytes);
  own.max_message_bytes = std::min(own.max_message_bytes, peer->max_message_bytes);
  own.outstanding_reads = std::min(own.outstanding_reads, peer->outstanding_reads);
  own.dc_outstanding_reads = std::min(own.dc_outstanding_reads, peer->dc_outstanding_reads);
  own.page_bytes = std::max(own.page_bytes, peer->page_bytes);
  own.cache_line_bytes = std::max(own.cache_line_bytes, peer->cache_line_bytes);
  return own;
}

Path plan_path(const Request& request, const Capabilities& capabilities, const Offer& agreed,
               Plan& plan) {
  Path path{.device = request.device,
            .is_mlx5 = capabilities.is_mlx5,
            .port = request.dual_port ? defaults::device_port
                                      : request.device_port.value_or(defaults::device_port),
            .gid_index = request.gid_index && !request.cm_queues ? request.gid_index
                                                                 : capabilities.gid_index,
            .mtu_bytes = plan.raw ? plan.raw->mtu_bytes : agreed.mtu_bytes,
            .service_level = request.service_level.value_or(0),
            .ack_timeout = request.ack_timeout.value_or(defaults::ack_timeout),
            .pkey_index = request.pkey_index.value_or(0),
            .destination_lid = request.destination_lid > 0 ? request.destination_lid : std::nullopt,
            .traffic_class = static_cast<std::uint8_t>(request.traffic_class.value_or(0)),
            .flow_labels = request.flow_labels.value_or(std::vector<std::uint32_t>()),
            .static_rate = plan.paces.empty() ? std::uint8_t{0} : plan.paces.front().static_rate,
            .group = request.group,
            .connects_through_cm = request.cm_queues,
            .tos = request.tos,
            .retry_count = static_cast<std::uint8_t>(
                std::min<std::uint32_t>(request.retry_count.value_or(defaults::retry_count), 7))};
  // perftest takes entry 0, from which RoCE reaches no IPv4 group.
  if (request.multicast_group && !request.gid_index && !request.gid_name) {
    const bool keeps_best =
        request.group ? is_ipv4(*request.group) : agreed.kind != PeerKind::perftest;
    if (!path.gid_index || !keeps_best) path.gid_index = 0;
  }

  const auto note = [&](bool changed, std::string change) {
    if (changed) plan.changes.push_back(std::move(change));
  };
  note(request.traffic_class > UINT8_MAX,
       fmt::format("--tclass becomes {}, its low 8 bits", path.traffic_class));
  note(request.retry_count > path.retry_count, "--retry_count becomes 7, the most");
  note(request.dual_port && request.device_port > 1, "--ib-port becomes 1 and 2, for --dualport");
  note(request.gid_index && path.gid_index && request.gid_index != path.gid_index,
       fmt::format("--gid-index becomes {}, that of rdma_cm's route", path.gid_index.value_or(0)));
  note(request.gid_name && request.cm_queues, "--gid-index becomes that of rdma_cm's route");
  note(request.cm_queues && agreed.kind == PeerKind::perftest &&
           agreed.mtu_bytes < capabilities.active_mtu_bytes && request.mtu_bytes,
       "--mtu does not reach perftest's rdma_cm queue pairs, which take the route's");
  return path;
}

// What the two ends do so that an unreliable stream's loss is known, and is not of our own making.
void plan_delivery(const Offer& own, const std::optional<Offer>& peer, Plan& plan) {
  Workload& workload = plan.workload;
  const bool is_ours = peer && peer->kind == PeerKind::perftest_ng;
  const bool peer_sends = workload.bidirectional || !plan.role.drives;
  workload.is_paced =
      is_ours ? (own.is_paced && plan.role.sends) || (peer->is_paced && peer_sends) : own.is_paced;
  if (is_ours && own.is_paced && !workload.is_paced)
    plan.changes.emplace_back(
        "--rate_limit has no effect on this side, which does not send the stream; type it on the "
        "other");
  if (!is_ours || !peer->reports_arrivals || workload.reliable() || workload.test.is_latency() ||
      workload.verifies)
    return;
  const bool targets_confirm =
      (own.confirms_writes || !peer_sends) && (peer->confirms_writes || !plan.role.sends);
  workload.watches_writes = !workload.is_two_sided() && targets_confirm;
  workload.reports_arrivals = workload.is_two_sided() || workload.watches_writes;
}

// Nothing stops an unreliable stream that is sent to somebody who did not ask for it.
bool needs_probe(const Offer& own, const Offer& peer, const Plan& plan) {
  const Workload& workload = plan.workload;
  const bool is_server = plan.role.side == Side::server;
  const bool server_sends =
      workload.bidirectional || workload.test.is_ping_pong() || plan.role.drives == is_server;
  if (workload.reliable() || !server_sends || !(is_server ? own : peer).asks_for_probe)
    return false;
  if (!peer.answers_probe)
    throw Error("this server sends UC and UD only to an address that has answered a probe",
                "the client's release cannot answer one", "upgrade the client");
  return true;
}

Control plan_control(const Request& request, const Plan& plan) {
  Control control{.host = request.host,
                  .loopback = request.loopback,
                  .tcp_port = request.tcp_port.value_or(defaults::tcp_port),
                  .timeout = request.timeout.value_or(defaults::timeout),
                  .source = request.source_address,
                  .ipv6 = request.ipv6_control,
                  // irdma gives an rdma_cm listener clients of its own family alone.
                  .also_ipv6 = request.prefers_ipv6_gid && !request.control_over_cm(),
                  .over_cm = request.control_over_cm(),
                  .connectionless = request.connectionless,
                  .wait_before_release = request.wait_before_release.value_or(Duration::zero())};
  const double messages =
      plan.workload.test.is_latency() ? 2 : double{1} * plan.queues.send_depth * plan.workload.qps;
  for (std::size_t index = 0; index < plan.workload.sizes.size(); ++index) {
    constexpr double longest_seconds = 1e9;
    const std::chrono::duration<double> transfer(
        plan.raw ? 0 : std::min(messages * plan.workload.sizes[index] / mebibyte, longest_seconds));
    Duration more = std::chrono::floor<std::chrono::seconds>(transfer) +
                    (plan.paces.empty() ? plan.longest_gap(index) : plan.workload.latency_gap);
    if (!plan.paces.empty())
      more += plan.paces[index].longest_gap() * std::min(plan.queues.cq_moderation[index], 2U);
    control.patience.push_back(control.timeout + (request.timeout ? Duration::zero() : more));
  }
  return control;
}

Output plan_output(const Request& request) {
  Output output{.format = request.format.value_or(Format::table),
                .one_figure = request.one_figure,
                .save_path = request.save_path,
                .details = request.details,
                .gigabits = request.gigabits,
                .peak = !request.no_peak,
                .cycles = request.cycles,
                .list_sorted = request.list_sorted && !request.duration,
                .list_unsorted = request.list_unsorted && !request.duration,
                .both_directions = request.report_both && request.bidirectional &&
                                   !request.all_sizes && !request.for_ever,
                .cpu_use = request.cpu_use && request.duration,
                .counters = request.counters.value_or(std::vector<std::string>()),
                .least_bandwidth = request.least_bandwidth,
                .least_mpps = request.least_mpps,
                .interval = request.interval,
                .requirements = request.requirements};
  if (request.perftest_json)
    output.perftest_json_path =
        request.perftest_json_path.value_or(std::string(defaults::perftest_json_path));
  return output;
}

void note_changes(const Request& request, const Offer& own, Plan& plan) {
  const auto note = [&](std::string change) { plan.changes.push_back(std::move(change)); };
  if (const std::uint32_t mtu = request.mtu_bytes.value_or(0);
      !plan.raw && mtu != 0 && mtu != plan.path.mtu_bytes) {
    const char* limit = own.mtu_bytes == plan.path.mtu_bytes ? "the port's" : "the peer's";
    note(fmt::format("--mtu {} becomes {}, {}{}", mtu, plan.path.mtu_bytes, limit,
                     is_path_mtu(mtu) ? "" : " (an MTU is 256, 512, 1024, 2048 or 4096)"));
  }
  const std::int64_t reads = request.outstanding_reads.value_or(0);
  if (reads > 0 && plan.workload.transport == Transport::srd)
    note("--outs has no effect on SRD, where --tx-depth alone limits the reads");
  else if (reads > std::int64_t{plan.queues.outstanding_reads})
    note(fmt::format("--outs {} becomes {}, the most that both sides allow", reads,
                     plan.queues.outstanding_reads));
  if (plan.workload.for_ever && plan.role.passive() &&
      (request.least_bandwidth || request.least_mpps))
    note("-w and -y judge nothing on this side, which has no rows in an endless run");
  if (request.floor_is_in_gigabits == !request.gigabits)
    note(fmt::format("--limit_bw (-w) is {} {}, the table's unit, whatever its suffix says",
                     *request.least_bandwidth, request.gigabits ? "Gbit/s" : "MiB/s"));
  if (request.duration && (request.list_sorted || request.list_unsorted))
    note("-H and -U list nothing in a timed run, but --details draws its histogram");
}

void note_threads(const Request& request, const Capabilities& capabilities, Plan& plan) {
  if (request.qps && *request.qps < plan.workload.threads)
    plan.changes.push_back(
        fmt::format("--qp {} becomes {}, one for each thread", *request.qps, plan.workload.qps));
  if (request.flows && plan.raw && *request.flows < plan.workload.threads)
    plan.changes.push_back(fmt::format("--flows {} becomes {}, one for each thread", *request.flows,
                                       plan.workload.threads));
  if (plan.busy_threads() > capabilities.cores)
    plan.changes.push_back(fmt::format("{} threads share {} core{}, which will hold them back",
                                       plan.busy_threads(), capabilities.cores,
                                       capabilities.cores == 1 ? "" : "s"));
  if (request.interval && plan.role.passive())
    plan.changes.emplace_back("--interval prints nothing on this side, which runs no loop");
}

std::uint64_t memory_needed(const Plan& plan) {
  const std::uint64_t samples = plan.output.keeps_samples() ? plan.workload.iterations : 0;
  constexpr std::uint64_t rule_bytes = 320;
  const std::uint64_t rules =
      plan.workload.test.metric == Metric::rule_rate ? plan.workload.iterations : 0;
  const bool is_elsewhere = plan.memory.file || plan.memory.huge_pages;
  // Beyond the first, each has its own context, stack, histograms and series.
  const std::uint64_t threads = 4 * mebibyte * (plan.workload.threads - 1);
  return threads + (plan.background.empty() ? 0 : memory_needed(plan.background.front())) +
         (is_elsewhere ? 0 : plan.memory.buffer_bytes) + plan.queue_bytes() + (rules * rule_bytes) +
         (samples * sizeof(std::uint64_t));
}

void plan_paces(const Request& request, const Capabilities& capabilities, Plan& plan) {
  for (const std::uint32_t size : plan.workload.sizes)
    if (const auto pace = plan_pace(request, capabilities, size, plan.queues.send_depth))
      plan.paces.push_back(*pace);
  if (plan.raw && !plan.paces.empty()) plan.raw->pace = plan.paces.front();
  if (plan.raw && plan.raw->burst == 0)
    plan.raw->burst = plan.raw->pace ? plan.raw->pace->burst : plan.queues.send_depth;
}

Plan plan_for(const Request& request, Side side, const Capabilities& capabilities,
              const std::optional<Offer>& peer) {
  refuse_contradictions(request);
  const Offer own = make_offer(request, capabilities);
  const Offer agreed = negotiate(own, peer);

  Plan plan{.changes = ignored_options(request)};
  if (request.test.raw) {
    // Each thread has flows of its own.
    Request dealt = request;
    if (request.thread_count() > 1)
      dealt.flows =
          std::max(request.flows.value_or(1), static_cast<std::uint16_t>(request.thread_count()));
    plan.raw = plan_raw(dealt, side, capabilities, plan.changes);
    plan.workload = plan_raw_workload(dealt, *plan.raw, agreed);
    plan.role = plan_raw_role(plan.workload, *plan.raw, side, agreed.kind);
  } else {
    plan.workload = plan_workload(request, capabilities, agreed);
    plan.role = plan_role(plan.workload, side, request.reversed, agreed.kind);
  }
  plan_delivery(own, peer, plan);
  plan.queues = plan_queues(request, capabilities, agreed, plan);
  plan.queues.outstanding_reads = plan.workload.transport == Transport::dc
                                      ? agreed.dc_outstanding_reads
                                      : agreed.outstanding_reads;
  plan.queues.reads_are_typed = request.outstanding_reads > 0;
  plan.queues.reorders = agreed.reorders && !request.cm_queues && plan.workload.can_be_reordered();
  if (request.own_warm_up && !plan.workload.is_two_sided() && !request.test.is_latency() &&
      !request.verifies())
    plan.workload.own_warm_up =
        plan.queues.post_list > 1 ? plan.queues.post_list : plan.queues.send_depth;
  plan_paces(request, capabilities, plan);
  plan.path = plan_path(request, capabilities, agreed, plan);
  plan.path.has_peers_mtu = agreed.mtu_bytes < own.mtu_bytes;
  if (const auto gid = peer && !request.multicast_group
                           ? agree_on_gid(capabilities, side, own, *peer)
                           : std::nullopt) {
    plan.path.gid_index = gid->index;
    plan.path.gid_kind = gid->kind;
  }
  plan.memory = plan_memory(request, plan, agreed);
  if (request.gpu_touches_for_ever.has_value()) plan.unavailable.emplace_back("--gpu_touch");
  plan.control = plan_control(request, plan);
  plan.output = plan_output(request);
  plan.control.probes_client = peer && needs_probe(own, *peer, plan);
  plan.realtime = request.realtime;
  plan.pinned_cpus = request.cores;
  plan.numa_node = request.numa_node;
  if (const auto rate = agreed.link_bits_per_second)
    plan.line_bits_per_second = *rate * (request.dual_port ? 2 : 1);
  if (request.background_bytes)
    plan.background.push_back(plan_for(background_request(request), side, capabilities, peer));
  note_changes(request, own, plan);
  note_threads(request, capabilities, plan);
  return plan;
}

void refuse_without_figures(const Request& typed, const Plan& plan) {
  if (!plan.output.requirements.empty() &&
      (!plan.has_figures() || (plan.workload.for_ever && plan.role.passive())))
    throw Error(
        "--require cannot be judged",
        fmt::format("the {} has no figures in this test", name_in(side_names, plan.role.side)),
        "type it on the other side");
  if (typed.ceilings && plan.role.drives && plan.workload.test.is_latency() &&
      (!plan.workload.test.is_ping_pong() || plan.workload.echoes()))
    throw Error("--reversed leaves the client with no figures in this test",
                "and this server prints none", "run the client on the other host instead");
}

}  // namespace

Plan make_plan(const Request& typed, Side side, const Capabilities& capabilities,
               const std::optional<Offer>& peer) {
  Request request = peer ? merge(typed, side, *peer) : typed;
  // The peer may yet name the transport, so a server's own line is checked as the likely one.
  if (!peer && side == Side::server && !typed.loopback && !capabilities.has_connections &&
      !typed.transport && !typed.multicast_group)
    request.transport = Transport::srd;
  Plan plan = plan_for(request, side, capabilities, peer);
  if (plan.role.sends || (!peer && !plan.raw))
    refuse_broken_lists(plan.workload, plan.queues.post_list, "--post_list (-l)");
  if (plan.role.receives)
    refuse_broken_lists(plan.workload, plan.queues.receive_list, "--recv_post_list");
  refuse_beyond_device(plan, capabilities);
  refuse_beyond_study(plan, capabilities);
  if (peer) refuse_without_figures(typed, plan);
  if (plan.role.peer == PeerKind::perftest) refuse_beyond_perftest(plan);
  refuse_beyond_gpu(plan, peer);

  const std::uint64_t needed = memory_needed(plan);
  if (typed.ceilings) refuse_beyond_ceilings(plan, *typed.ceilings, needed);
  const auto needs = fmt::format("the {} needs {} of memory for this test",
                                 name_in(side_names, side), show_bytes(needed));
  if (needed -
          (plan.memory.gpu && plan.memory.gpu->is_device_memory() ? plan.memory.buffer_bytes : 0) >
      capabilities.memory_bytes)
    throw Error(
        needs, "only " + show_bytes(capabilities.memory_bytes) + " is available",
        plan.workload.test.metric == Metric::rule_rate ? "lower --iters" : "lower --size or --qp");
  if (peer && !typed.ceilings && needed > most_memory_for_peer) {
    Offer without_options = *peer;
    without_options.shared_options.clear();
    Request own = typed;
    if (!capabilities.has_connections) own.transport = plan.workload.transport;
    if (needed > memory_needed(plan_for(own, side, capabilities, without_options)))
      throw Error(needs, "a peer may ask for " + show_bytes(most_memory_for_peer) + " at most",
                  "type the same options on both sides");
  }
  return plan;
}

}  // namespace perftest
