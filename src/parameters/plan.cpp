#include "parameters/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/mapping.h"
#include "parameters/defaults.h"
#include "parameters/queue_plan.h"
#include "parameters/raw_refusals.h"
#include "parameters/refusals.h"

namespace perftest {
namespace {

// The lower limits and the larger alignments of the two sides.
Offer negotiate(Offer own, const std::optional<Offer>& peer) {
  if (!peer) return own;
  own.kind = peer->kind;
  own.mtu_bytes = std::min(own.mtu_bytes, peer->mtu_bytes);
  own.outstanding_reads = std::min(own.outstanding_reads, peer->outstanding_reads);
  own.page_bytes = std::max(own.page_bytes, peer->page_bytes);
  own.cache_line_bytes = std::max(own.cache_line_bytes, peer->cache_line_bytes);
  return own;
}

std::vector<std::uint32_t> plan_sizes(const Request& request, const Capabilities& capabilities,
                                      std::uint32_t mtu_bytes) {
  const bool datagram = request.transport == Transport::ud;
  const std::uint32_t limit = datagram ? mtu_bytes : capabilities.max_message_bytes;
  if (request.all_sizes) {
    std::vector<std::uint32_t> sizes;
    for (std::uint32_t size = 2; size <= std::min<std::uint64_t>(limit, 8 * mebibyte); size *= 2)
      sizes.push_back(size);
    return sizes;
  }
  if (request.size_bytes && *request.size_bytes > limit)
    throw Error(fmt::format("--size (-s) of {} is too large", *request.size_bytes),
                datagram ? fmt::format("a UD message holds at most the MTU, {} bytes", limit)
                         : fmt::format("{} takes at most {} bytes", capabilities.device, limit));
  return {request.size_bytes.value_or(std::min(defaults::size_bytes(request.test), limit))};
}

Workload plan_workload(const Request& request, const Capabilities& capabilities,
                       const Offer& agreed) {
  Workload workload{.test = request.test,
                    .transport = request.transport.value_or(Transport::rc),
                    .atomic = request.atomic.value_or(AtomicOperation::fetch_and_add),
                    .sizes = plan_sizes(request, capabilities, agreed.mtu_bytes),
                    .all_sizes = request.all_sizes,
                    .added_warm_up = request.warm_up.value_or(0),
                    .bidirectional = request.bidirectional,
                    .qps = request.qps.value_or(1)};
  if (request.duration) {
    const Duration quarter = std::chrono::floor<std::chrono::seconds>(*request.duration / 4);
    workload.timing = {.duration = *request.duration, .margin = request.margin.value_or(quarter)};
  } else {
    workload.iterations = request.iterations.value_or(defaults::iterations(request.test));
  }
  if (request.test.is_latency() && !request.warm_up) {
    workload.left_out = std::min<std::uint64_t>(workload.iterations / 10, 100);
    // perftest calibrates its clock before it first answers, which takes a fifth of a second.
    if (agreed.kind == PeerKind::perftest && request.test.is_ping_pong())
      workload.left_out = std::max<std::uint64_t>(workload.left_out, 1);
  }
  return workload;
}

// A frame's size and count follow from the headers and the flows.
Workload plan_raw_workload(Request request, const RawPlan& raw, const Offer& agreed) {
  request.transport = Transport::raw;
  request.size_bytes = raw.size_bytes;
  request.bidirectional = request.bidirectional || raw.forwards;
  if (!request.iterations) {
    const std::uint64_t one_turn = std::uint64_t{raw.rotation.flows} * raw.rotation.burst;
    request.iterations = std::max(defaults::iterations(request.test),
                                  round_up(one_turn, request.post_list.value_or(1)));
  }
  Workload workload = plan_workload(request, {}, agreed);
  const Test test = request.test;
  if (test.metric == Metric::burst_latency && !request.warm_up)
    workload.left_out = std::min<std::uint64_t>(workload.iterations / raw.rotation.burst / 10, 100);
  if (test.metric == Metric::rule_rate) workload.left_out = 0;
  // The peer may be perftest, whose first answer is late. A timed run starts at the first answer.
  if (test.is_ping_pong() && (workload.timing ? workload.added_warm_up == 0 : !request.warm_up))
    workload.left_out = std::max<std::uint64_t>(workload.left_out, 1);
  refuse_raw_counts(workload, raw);
  return workload;
}

// With no control connection to start it, a server's own stream waits for the client's.
Role plan_raw_role(const Workload& workload, const RawPlan& raw, Side side, PeerKind peer) {
  if (!workload.test.moves_frames())
    return {.side = side, .peer = peer, .sends = true, .leads = true};
  const bool client = side == Side::client;
  const bool both_ways = workload.bidirectional || workload.test.is_latency();
  return {.side = side,
          .peer = peer,
          .sends = client || both_ways,
          .receives = !client || both_ways,
          .leads = !raw.forwards &&
                   (client || (workload.bidirectional && peer == PeerKind::perftest_ng))};
}

// Every frame in flight has a place of its own, as each differs from the last.
MemoryPlan plan_raw_memory(const Plan& plan, const Offer& agreed) {
  const RawPlan& raw = *plan.raw;
  const auto places = [&](bool used, std::uint64_t count, std::uint32_t bytes) {
    return (used ? count : 1) * round_up(bytes, agreed.cache_line_bytes);
  };
  const std::uint64_t slot = places(plan.role.sends, plan.queues.send_depth,
                                    raw.forwards ? raw.room_bytes : raw.size_bytes);
  const std::uint64_t landing =
      places(plan.role.receives, plan.queues.receive_depth, raw.room_bytes);
  return {.page_bytes = agreed.page_bytes,
          .cache_line_bytes = agreed.cache_line_bytes,
          .slot_bytes = slot,
          .landing_bytes = landing,
          .buffer_bytes = round_up((slot + landing) * plan.workload.qps, agreed.page_bytes)};
}

Role plan_role(const Workload& workload, Side side, PeerKind peer) {
  const Test test = workload.test;
  const bool client = side == Side::client;
  const bool both_ways = workload.bidirectional || test.is_ping_pong();
  // In perftest's write ping-pong, the server writes first.
  const bool server_leads =
      peer == PeerKind::perftest && test.is_latency() && test.verb == Verb::write;
  return {.side = side,
          .peer = peer,
          .sends = client || both_ways,
          .receives = test.verb == Verb::send && (!client || both_ways),
          .leads = workload.bidirectional || client != server_leads};
}

MemoryPlan plan_memory(const Workload& workload, const Offer& agreed) {
  std::uint64_t slot = round_up(workload.largest_size(), agreed.page_bytes);
  // A receive has room for the largest size wherever in the first page it starts.
  if (workload.test.verb == Verb::send) slot += 2 * std::uint64_t{agreed.page_bytes};
  // A write ping-pong watches the last byte, which must land last.
  const bool watches_memory = workload.test.is_latency() && workload.test.verb == Verb::write;
  return {.page_bytes = agreed.page_bytes,
          .cache_line_bytes = agreed.cache_line_bytes,
          .slot_bytes = slot,
          .landing_bytes = slot,
          .buffer_bytes = 2 * slot * workload.qps,
          .relaxed_ordering = !watches_memory};
}

Control plan_control(const Request& request, const Plan& plan) {
  Control control{.host = request.host,
                  .loopback = request.loopback,
                  .tcp_port = request.tcp_port.value_or(defaults::tcp_port),
                  .timeout = request.timeout.value_or(defaults::timeout)};
  if (plan.raw) {
    control.patience = {control.timeout +
                        (request.timeout ? Duration::zero() : plan.raw->longest_gap())};
    return control;
  }
  const double messages =
      plan.workload.test.is_latency() ? 2 : double{1} * plan.queues.send_depth * plan.workload.qps;
  for (const std::uint32_t size : plan.workload.sizes) {
    constexpr double longest_seconds = 1e9;
    const std::chrono::duration<double> transfer(
        request.timeout ? 0 : std::min(messages * size / mebibyte, longest_seconds));
    control.patience.push_back(control.timeout +
                               std::chrono::floor<std::chrono::seconds>(transfer));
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
                .list_unsorted = request.list_unsorted && !request.duration};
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
  if (const std::int64_t reads = request.outstanding_reads.value_or(0);
      reads > std::int64_t{plan.queues.outstanding_reads})
    note(fmt::format("--outs {} becomes {}, the most that both sides allow", reads,
                     plan.queues.outstanding_reads));
  if (request.duration && (request.list_sorted || request.list_unsorted))
    note("-H and -U list nothing in a timed run, but --details draws its histogram");
}

void refuse_beyond_device(const Plan& plan, const Capabilities& capabilities) {
  const auto& device = capabilities.device;
  if (plan.workload.test.verb == Verb::atomic && !capabilities.has_atomics)
    throw Error(device + " has no atomic operations");
  if (plan.workload.test.fetches() && plan.queues.outstanding_reads == 0)
    throw Error("one of the two devices takes no reads or atomics");
  if (plan.workload.qps > capabilities.max_qps)
    throw Error(fmt::format("--qp (-q) of {} is too many", plan.workload.qps),
                fmt::format("{} has {} queue pairs", device, capabilities.max_qps));
  if (plan.output.cycles && !capabilities.has_cycle_counter)
    throw Error("--report-cycles (-C) cannot run", "this machine has no steady cycle counter");
}

void refuse_beyond_perftest(const Plan& plan) {
  const Workload& workload = plan.workload;
  const auto refuse = [](const char* option) {
    throw Error(fmt::format("{} needs perftest-ng on both sides", option),
                "the peer is a stock perftest");
  };
  // It counts what it receives, and it would not send a warm-up of its own.
  const bool peer_takes_part = workload.test.verb == Verb::send || workload.test.is_ping_pong() ||
                               workload.bidirectional || plan.role.passive();
  if (workload.added_warm_up > 0 && peer_takes_part) refuse("--warm-up");
  if (workload.timing && workload.timing->duration % std::chrono::seconds(1) != Duration::zero())
    refuse("--duration (-D) with a fraction of a second");
}

std::uint64_t memory_needed(const Plan& plan) {
  constexpr std::uint64_t queue_entry_bytes = 128;
  const std::uint64_t entries =
      (std::uint64_t{plan.queues.send_depth} * plan.workload.qps) + plan.queues.receive_completions;
  const std::uint64_t samples = plan.output.keeps_samples() ? plan.workload.iterations : 0;
  constexpr std::uint64_t rule_bytes = 320;
  const std::uint64_t rules =
      plan.workload.test.metric == Metric::rule_rate ? plan.workload.iterations : 0;
  return plan.memory.buffer_bytes + (entries * queue_entry_bytes) + (rules * rule_bytes) +
         (samples * sizeof(std::uint64_t));
}

Plan plan_for(const Request& request, Side side, const Capabilities& capabilities,
              const std::optional<Offer>& peer) {
  refuse_contradictions(request);
  const Offer own = make_offer(request, capabilities);
  const Offer agreed = negotiate(own, peer);

  Plan plan{.changes = ignored_options(request)};
  if (request.test.raw) {
    plan.raw = plan_raw(request, side, capabilities, plan.changes);
    plan.workload = plan_raw_workload(request, *plan.raw, agreed);
    plan.role = plan_raw_role(plan.workload, *plan.raw, side, agreed.kind);
  } else {
    plan.workload = plan_workload(request, capabilities, agreed);
    plan.role = plan_role(plan.workload, side, agreed.kind);
  }
  plan.queues = plan_queues(request, capabilities, plan);
  plan.queues.outstanding_reads = agreed.outstanding_reads;
  if (plan.raw && plan.raw->burst == 0) plan.raw->burst = plan.queues.send_depth;
  plan.path = {.device = request.device,
               .port = request.device_port.value_or(defaults::device_port),
               .gid_index = request.gid_index ? request.gid_index : capabilities.gid_index,
               .mtu_bytes = plan.raw ? plan.raw->mtu_bytes : agreed.mtu_bytes,
               .service_level = request.service_level.value_or(0),
               .ack_timeout = request.ack_timeout.value_or(defaults::ack_timeout)};
  plan.memory = plan.raw ? plan_raw_memory(plan, agreed) : plan_memory(plan.workload, agreed);
  plan.control = plan_control(request, plan);
  plan.output = plan_output(request);
  note_changes(request, own, plan);
  return plan;
}

}  // namespace

Plan make_plan(const Request& typed, Side side, const Capabilities& capabilities,
               const std::optional<Offer>& peer) {
  Plan plan = plan_for(peer ? merge(typed, side, *peer) : typed, side, capabilities, peer);
  if (plan.role.sends || (!peer && !plan.raw)) refuse_broken_lists(plan.workload, plan.queues);
  refuse_beyond_device(plan, capabilities);
  if (plan.role.peer == PeerKind::perftest) refuse_beyond_perftest(plan);

  const std::uint64_t needed = memory_needed(plan);
  const auto needs = fmt::format("the {} needs {} of memory for this test",
                                 name_in(side_names, side), show_bytes(needed));
  if (needed > capabilities.memory_bytes)
    throw Error(
        needs, "only " + show_bytes(capabilities.memory_bytes) + " is available",
        plan.workload.test.metric == Metric::rule_rate ? "lower --iters" : "lower --size or --qp");
  if (peer && needed > most_memory_for_peer) {
    Offer without_options = *peer;
    without_options.shared_options.clear();
    if (needed > memory_needed(plan_for(typed, side, capabilities, without_options)))
      throw Error(needs, "a peer may ask for " + show_bytes(most_memory_for_peer) + " at most",
                  "type the same options on both sides");
  }
  return plan;
}

}  // namespace perftest
