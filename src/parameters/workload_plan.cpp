#include "parameters/workload_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "base/error.h"
#include "base/mapping.h"
#include "parameters/defaults.h"
#include "parameters/raw_refusals.h"

namespace perftest {
namespace {

std::vector<std::uint32_t> plan_sizes(const Request& request, const Capabilities& capabilities,
                                      const Offer& agreed) {
  const bool datagram = request.transport == Transport::ud || request.multicast_group;
  // EFA's port states the limit of a send. That of its reads and writes is checked later.
  const bool is_beyond_port =
      request.transport == Transport::srd && request.test.verb != Verb::send;
  const std::uint32_t on_port = is_beyond_port ? Capabilities::unlimited : agreed.max_message_bytes;
  const std::uint32_t limit = datagram ? agreed.mtu_bytes : on_port;
  const std::string device =
      limit < capabilities.max_message_bytes ? "the peer's device" : capabilities.device;
  if (request.all_sizes && !request.for_ever) {
    if (limit < 2)
      throw Error("--all (-a) cannot run",
                  fmt::format("{} takes messages of at most {} byte", device, limit));
    std::vector<std::uint32_t> sizes;
    for (std::uint32_t size = 2; size <= std::min<std::uint64_t>(limit, 8 * mebibyte); size *= 2)
      sizes.push_back(size);
    return sizes;
  }
  if (const auto largest =
          request.sizes ? std::optional(request.sizes->back()) : request.size_bytes;
      largest > limit)
    throw Error(
        fmt::format("{} of {} is too large", request.sizes ? "--sizes" : "--size (-s)", *largest),
        datagram ? fmt::format("a UD message holds at most the MTU, {} bytes", limit)
                 : fmt::format("{} takes at most {} bytes", device, limit));
  return request.sizes.value_or(std::vector{
      request.size_bytes.value_or(std::min(defaults::size_bytes(request.test), limit))});
}

// Immediate data then carries each message's number, since its place in the order does not tell.
bool needs_numbers(const Request& request, const Workload& workload) {
  const Test test = workload.test;
  if (!workload.uses_rings() || test.raw || test.fetches()) return false;
  const bool is_in_order = workload.reliable() && workload.transport != Transport::srd;
  if (test.verb == Verb::write) return test.is_latency() && !is_in_order;
  const bool shares_receives = request.shared_receive_queue || workload.has_two_ends();
  return !is_in_order || (shares_receives && workload.qps > workload.threads);
}

}  // namespace

Workload plan_workload(const Request& request, const Capabilities& capabilities,
                       const Offer& agreed) {
  if (!capabilities.has_connections && !request.multicast_group &&
      request.transport != Transport::ud && request.transport != Transport::srd)
    throw Error(capabilities.device + " has only UD and SRD", {}, "give --connection (-c) SRD")
        .as_unsupported();
  Workload workload{
      .test = request.test,
      .transport =
          request.multicast_group ? Transport::ud : request.transport.value_or(Transport::rc),
      .atomic = request.atomic.value_or(AtomicOperation::fetch_and_add),
      .sizes = plan_sizes(request, capabilities, agreed),
      .all_sizes = (request.all_sizes && !request.for_ever) || request.sizes,
      .added_warm_up = request.warm_up.value_or(0),
      .bidirectional = request.bidirectional,
      .qps =
          std::max(request.qps.value_or(1), request.thread_count()) * (request.dual_port ? 2 : 1),
      .immediate = request.has_immediate(),
      .multicast = request.multicast_group,
      .dual_port = request.dual_port,
      .per_port = request.report_per_port,
      .for_ever = request.for_ever,
      .announced_iterations =
          request.duration ? 0 : request.iterations.value_or(defaults::iterations(request.test)),
      .latency_gap = std::chrono::microseconds(request.latency_gap_us.value_or(0)),
      .threads = request.thread_count(),
      .repeats = request.repeats.value_or(1),
      .loads = request.loads.value_or(std::vector<double>()),
      .arrivals = request.arrivals.value_or(Arrivals::fixed),
      .verifies = request.verifies(),
      .timestamps = request.timestamps == TimestampSource::adapter,
      .allows_loss = agreed.judges_loss,
      .sizes_are_listed = request.sizes.has_value(),
      .has_gpu = agreed.has_gpu == true};
  workload.immediate = workload.immediate || needs_numbers(request, workload);
  if (request.for_ever) {
    workload.timing = {.duration = request.duration.value_or(defaults::duration),
                       .is_period = true};
  } else if (request.duration) {
    // An open loop has no ramp to leave out.
    const Duration quarter = request.loads
                                 ? Duration::zero()
                                 : std::chrono::floor<std::chrono::seconds>(*request.duration / 4);
    workload.timing = {.duration = *request.duration, .margin = request.margin.value_or(quarter)};
  } else {
    workload.iterations = workload.announced_iterations;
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
  // The link's MTU limits a frame, and has been checked.
  Offer without_size_limit = agreed;
  without_size_limit.max_message_bytes = Capabilities::unlimited;
  Workload workload = plan_workload(request, {}, without_size_limit);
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
                   (client || (workload.bidirectional && peer == PeerKind::perftest_ng)),
          .drives = client};
}

Role plan_role(const Workload& workload, Side side, bool reversed, PeerKind peer) {
  const Test test = workload.test;
  const bool client = (side == Side::client) != reversed;
  const bool both_ways = workload.bidirectional || test.is_ping_pong();
  // In perftest's write ping-pong, the server writes first.
  const bool server_leads =
      peer == PeerKind::perftest && test.is_latency() && test.verb == Verb::write;
  return {.side = side,
          .peer = peer,
          .sends = client || both_ways,
          .receives = workload.is_two_sided() && (!client || both_ways),
          .leads = workload.bidirectional || client != server_leads,
          .drives = client,
          .checks = workload.checks_streams() && (!client || both_ways)};
}

}  // namespace perftest
