#include "parameters/plan.h"

#include <fmt/format.h>

#include <algorithm>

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
#include "util/error.h"
#include "util/mapping.h"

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

Path plan_path(const Options& options, const Capabilities& capabilities, const Offer& agreed,
               Plan& plan) {
  Path path{.device = options.device,
            .is_mlx5 = capabilities.is_mlx5,
            .port = options.dual_port ? defaults::device_port
                                      : options.device_port.value_or(defaults::device_port),
            .gid_index = options.gid_index && !options.cm_queues ? options.gid_index
                                                                 : capabilities.gid_index,
            .mtu_bytes = plan.raw ? plan.raw->mtu_bytes : agreed.mtu_bytes,
            .service_level = options.service_level.value_or(0),
            .ack_timeout = options.ack_timeout.value_or(defaults::ack_timeout),
            .pkey_index = options.pkey_index.value_or(0),
            .destination_lid = options.destination_lid > 0 ? options.destination_lid : std::nullopt,
            .traffic_class = static_cast<std::uint8_t>(options.traffic_class.value_or(0)),
            .flow_labels = options.flow_labels.value_or(std::vector<std::uint32_t>()),
            .static_rate = plan.paces.empty() ? std::uint8_t{0} : plan.paces.front().static_rate,
            .group = options.group,
            .connects_through_cm = options.cm_queues,
            .tos = options.tos,
            .retry_count = static_cast<std::uint8_t>(
                std::min<std::uint32_t>(options.retry_count.value_or(defaults::retry_count), 7))};
  // perftest takes entry 0, from which RoCE reaches no IPv4 group.
  if (options.multicast_group && !options.gid_index && !options.gid_name) {
    const bool keeps_best =
        options.group ? is_ipv4(*options.group) : agreed.kind != PeerKind::perftest;
    if (!path.gid_index || !keeps_best) path.gid_index = 0;
  }

  const auto note = [&](bool changed, std::string change) {
    if (changed) plan.changes.push_back(std::move(change));
  };
  note(options.traffic_class > UINT8_MAX,
       fmt::format("--tclass becomes {}, its low 8 bits", path.traffic_class));
  note(options.retry_count > path.retry_count, "--retry_count becomes 7, the most");
  note(options.dual_port && options.device_port > 1, "--ib-port becomes 1 and 2, for --dualport");
  note(options.gid_index && path.gid_index && options.gid_index != path.gid_index,
       fmt::format("--gid-index becomes {}, that of rdma_cm's route", path.gid_index.value_or(0)));
  note(options.gid_name && options.cm_queues, "--gid-index becomes that of rdma_cm's route");
  note(options.cm_queues && agreed.kind == PeerKind::perftest &&
           agreed.mtu_bytes < capabilities.active_mtu_bytes && options.mtu_bytes,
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
      workload.checks_streams())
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

Control plan_control(const Options& options, const Plan& plan) {
  Control control{.host = options.host,
                  .loopback = options.loopback,
                  .tcp_port = options.tcp_port.value_or(defaults::tcp_port),
                  .timeout = options.timeout.value_or(defaults::timeout),
                  .source = options.source_address,
                  .ipv6 = options.ipv6_control,
                  // irdma gives an rdma_cm listener clients of its own family alone.
                  .also_ipv6 = options.prefers_ipv6_gid && !options.control_over_cm(),
                  .over_cm = options.control_over_cm(),
                  .connectionless = options.connectionless,
                  .wait_before_release = options.wait_before_release.value_or(Duration::zero())};
  const double messages =
      plan.workload.test.is_latency() ? 2 : double{1} * plan.queues.send_depth * plan.workload.qps;
  for (std::size_t index = 0; index < plan.workload.sizes.size(); ++index) {
    constexpr double longest_seconds = 1e9;
    const std::chrono::duration<double> transfer(
        plan.raw ? 0 : std::min(messages * plan.workload.sizes[index] / mebibyte, longest_seconds));
    Duration more = std::chrono::floor<std::chrono::seconds>(transfer) +
                    (plan.paces.empty() ? plan.longest_pause(index) : plan.workload.think_time);
    if (!plan.paces.empty())
      more += plan.paces[index].longest_pause() * std::min(plan.queues.cq_moderation[index], 2U);
    control.progress_timeouts.push_back(control.timeout +
                                        (options.timeout ? Duration::zero() : more));
  }
  return control;
}

Output plan_output(const Options& options) {
  Output output{.format = options.format.value_or(Format::table),
                .one_figure = options.one_figure,
                .save_path = options.save_path,
                .details = options.details,
                .gigabits = options.gigabits,
                .peak = !options.no_peak,
                .cycles = options.cycles,
                .list_sorted = options.list_sorted && !options.duration,
                .list_unsorted = options.list_unsorted && !options.duration,
                .both_directions = options.report_both && options.bidirectional &&
                                   !options.all_sizes && !options.endless,
                .cpu_use = options.cpu_use && options.duration,
                .counters = options.counters.value_or(std::vector<std::string>()),
                .least_bandwidth = options.least_bandwidth,
                .least_mpps = options.least_mpps,
                .interval = options.interval,
                .requirements = options.requirements};
  if (options.perftest_json)
    output.perftest_json_path =
        options.perftest_json_path.value_or(std::string(defaults::perftest_json_path));
  return output;
}

void note_changes(const Options& options, const Offer& own, Plan& plan) {
  const auto note = [&](std::string change) { plan.changes.push_back(std::move(change)); };
  if (const std::uint32_t mtu = options.mtu_bytes.value_or(0);
      !plan.raw && mtu != 0 && mtu != plan.path.mtu_bytes) {
    const char* limit = own.mtu_bytes == plan.path.mtu_bytes ? "the port's" : "the peer's";
    note(fmt::format("--mtu {} becomes {}, {}{}", mtu, plan.path.mtu_bytes, limit,
                     is_path_mtu(mtu) ? "" : " (an MTU is 256, 512, 1024, 2048 or 4096)"));
  }
  const std::int64_t reads = options.outstanding_reads.value_or(0);
  if (reads > 0 && plan.workload.transport == Transport::srd)
    note("--outs has no effect on SRD, where --tx-depth alone limits the reads");
  else if (reads > std::int64_t{plan.queues.outstanding_reads})
    note(fmt::format("--outs {} becomes {}, the most that both sides allow", reads,
                     plan.queues.outstanding_reads));
  if (plan.workload.endless && plan.role.passive() &&
      (options.least_bandwidth || options.least_mpps))
    note("-w and -y judge nothing on this side, which has no rows in an endless run");
  if (options.floor_is_in_gigabits == !options.gigabits)
    note(fmt::format("--limit_bw (-w) is {} {}, the table's unit, whatever its suffix says",
                     *options.least_bandwidth, options.gigabits ? "Gbit/s" : "MiB/s"));
  if (options.duration && (options.list_sorted || options.list_unsorted))
    note("-H and -U list nothing in a timed run, but --details draws its histogram");
}

void note_threads(const Options& options, const Capabilities& capabilities, Plan& plan) {
  if (options.qps && *options.qps < plan.workload.threads)
    plan.changes.push_back(
        fmt::format("--qp {} becomes {}, one for each thread", *options.qps, plan.workload.qps));
  if (options.flows && plan.raw && *options.flows < plan.workload.threads)
    plan.changes.push_back(fmt::format("--flows {} becomes {}, one for each thread", *options.flows,
                                       plan.workload.threads));
  if (plan.busy_threads() > capabilities.cores)
    plan.changes.push_back(fmt::format("{} threads share {} core{}, which will hold them back",
                                       plan.busy_threads(), capabilities.cores,
                                       capabilities.cores == 1 ? "" : "s"));
  if (options.interval && plan.role.passive())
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

void plan_paces(const Options& options, const Capabilities& capabilities, Plan& plan) {
  for (const std::uint32_t size : plan.workload.sizes)
    if (const auto pace = plan_pace(options, capabilities, size, plan.queues.send_depth))
      plan.paces.push_back(*pace);
  if (plan.raw && !plan.paces.empty()) plan.raw->pace = plan.paces.back();
  if (plan.raw && plan.raw->burst == 0)
    plan.raw->burst = plan.raw->pace ? plan.raw->pace->burst : plan.queues.send_depth;
}

Plan plan_for(const Options& options, Side side, const Capabilities& capabilities,
              const std::optional<Offer>& peer) {
  refuse_contradictions(options);
  const Offer own = make_offer(options, capabilities);
  const Offer agreed = negotiate(own, peer);

  Plan plan{.changes = ignored_options(options)};
  if (options.test.raw) {
    // Each thread has flows of its own.
    Options dealt = options;
    if (options.thread_count() > 1)
      dealt.flows =
          std::max(options.flows.value_or(1), static_cast<std::uint16_t>(options.thread_count()));
    plan.raw = plan_raw(dealt, side, capabilities, plan.changes);
    plan.workload = plan_raw_workload(dealt, *plan.raw, agreed);
    plan.role = plan_raw_role(plan.workload, *plan.raw, side, agreed.kind);
  } else {
    plan.workload = plan_workload(options, capabilities, agreed);
    plan.role = plan_role(plan.workload, side, options.reversed, agreed.kind);
  }
  plan_delivery(own, peer, plan);
  plan.queues = plan_queues(options, capabilities, agreed, plan);
  plan.queues.outstanding_reads = plan.workload.transport == Transport::dc
                                      ? agreed.dc_outstanding_reads
                                      : agreed.outstanding_reads;
  plan.queues.reads_are_typed = options.outstanding_reads > 0;
  plan.queues.reorders = agreed.reorders && !options.cm_queues && plan.workload.can_be_reordered();
  if (options.own_warm_up && !plan.workload.is_two_sided() && !options.test.is_latency() &&
      !options.verifies())
    plan.workload.own_warm_up =
        plan.queues.post_list > 1 ? plan.queues.post_list : plan.queues.send_depth;
  plan_paces(options, capabilities, plan);
  plan.path = plan_path(options, capabilities, agreed, plan);
  plan.path.has_peers_mtu = agreed.mtu_bytes < own.mtu_bytes;
  if (const auto gid = peer && !options.multicast_group
                           ? agree_on_gid(capabilities, side, own, *peer)
                           : std::nullopt) {
    plan.path.gid_index = gid->index;
    plan.path.gid_kind = gid->kind;
  }
  plan.memory = plan_memory(options, plan, agreed);
  if (options.gpu_touch_is_endless.has_value()) plan.unavailable.emplace_back("--gpu_touch");
  plan.control = plan_control(options, plan);
  plan.output = plan_output(options);
  plan.control.probes_client = peer && needs_probe(own, *peer, plan);
  plan.realtime = options.realtime;
  plan.pinned_cpus = options.cores;
  plan.numa_node = options.numa_node;
  if (const auto rate = agreed.link_bits_per_second)
    plan.line_bits_per_second = *rate * (options.dual_port ? 2 : 1);
  if (options.background_bytes)
    plan.background.push_back(plan_for(background_options(options), side, capabilities, peer));
  note_changes(options, own, plan);
  note_threads(options, capabilities, plan);
  return plan;
}

void refuse_without_figures(const Options& typed, const Plan& plan) {
  if (!plan.output.requirements.empty() &&
      (!plan.has_figures() || (plan.workload.endless && plan.role.passive())))
    throw Error(
        "--require cannot be judged",
        fmt::format("the {} has no figures in this test", name_in(side_names, plan.role.side)),
        "type it on the other side");
  if (typed.server_limits && plan.role.drives && plan.workload.test.is_latency() &&
      (!plan.workload.test.is_ping_pong() || plan.workload.echoes()))
    throw Error("--reversed leaves the client with no figures in this test",
                "and this server prints none", "run the client on the other host instead");
}

}  // namespace

Plan make_plan(const Options& typed, Side side, const Capabilities& capabilities,
               const std::optional<Offer>& peer) {
  Options options = peer ? merge(typed, side, *peer) : typed;
  // The peer may yet name the transport, so a server's own line is checked as the likely one.
  if (!peer && side == Side::server && !typed.loopback && !capabilities.has_connections &&
      !typed.transport && !typed.multicast_group)
    options.transport = Transport::srd;
  Plan plan = plan_for(options, side, capabilities, peer);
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
  if (typed.server_limits) refuse_beyond_server_limits(plan, *typed.server_limits, needed);
  const auto needs = fmt::format("the {} needs {} of memory for this test",
                                 name_in(side_names, side), show_bytes(needed));
  if (needed -
          (plan.memory.gpu && plan.memory.gpu->is_device_memory() ? plan.memory.buffer_bytes : 0) >
      capabilities.memory_bytes)
    throw Error(
        needs, "only " + show_bytes(capabilities.memory_bytes) + " is available",
        plan.workload.test.metric == Metric::rule_rate ? "lower --iters" : "lower --size or --qp");
  if (peer && !typed.server_limits && needed > most_memory_for_peer) {
    Offer without_options = *peer;
    without_options.shared_options.clear();
    Options own = typed;
    if (!capabilities.has_connections) own.transport = plan.workload.transport;
    if (needed > memory_needed(plan_for(own, side, capabilities, without_options)))
      throw Error(needs, "a peer may ask for " + show_bytes(most_memory_for_peer) + " at most",
                  "type the same options on both sides");
  }
  return plan;
}

}  // namespace perftest
