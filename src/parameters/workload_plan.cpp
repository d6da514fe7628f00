#include "parameters/workload_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <vector>

#include "parameters/defaults.h"
#include "parameters/raw_refusals.h"
#include "util/error.h"
#include "util/mapping.h"

namespace perftest {
namespace {

std::vector<std::uint32_t> plan_sizes(const Options& options, const Capabilities& capabilities,
                                      const Offer& agreed) {
  const bool datagram = options.transport == Transport::ud || options.multicast_group;
  // EFA's port states the limit of a send. That of its reads and writes is checked later.
  const bool is_beyond_port =
      options.transport == Transport::srd && options.test.verb != Verb::send;
  const std::uint32_t on_port = is_beyond_port ? Capabilities::unlimited : agreed.max_message_bytes;
  const std::uint32_t limit = datagram ? agreed.mtu_bytes : on_port;
  const std::string device =
      limit < capabilities.max_message_bytes ? "the peer's device" : capabilities.device;
  if (options.all_sizes && !options.endless) {
    if (limit < 2)
      throw Error("--all (-a) cannot run",
                  fmt::format("{} takes messages of at most {} byte", device, limit));
    std::vector<std::uint32_t> sizes;
    for (std::uint32_t size = 2; size <= std::min<std::uint64_t>(limit, 8 * mebibyte); size *= 2)
      sizes.push_back(size);
    return sizes;
  }
  if (const auto largest =
          options.sizes ? std::optional(options.sizes->back()) : options.size_bytes;
      largest > limit)
    throw Error(
        fmt::format("{} of {} is too large", options.sizes ? "--sizes" : "--size (-s)", *largest),
        datagram ? fmt::format("a UD message holds at most the MTU, {} bytes", limit)
                 : fmt::format("{} takes at most {} bytes", device, limit));
  return options.sizes.value_or(std::vector{
      options.size_bytes.value_or(std::min(defaults::size_bytes(options.test), limit))});
}

// Immediate data then carries each message's number, since its place in the order does not tell.
bool needs_numbers(const Options& options, const Workload& workload) {
  const Test test = workload.test;
  if (!workload.numbers_messages() || test.fetches()) return false;
  const bool is_in_order = workload.reliable() && workload.transport != Transport::srd;
  if (test.verb == Verb::write) return test.is_latency() && !is_in_order;
  const bool shares_receives = options.shared_receive_queue || workload.has_two_ends();
  return !is_in_order || (shares_receives && workload.qps > workload.threads);
}

}  // namespace

Workload plan_workload(const Options& options, const Capabilities& capabilities,
                       const Offer& agreed) {
  if (!capabilities.has_connections && !options.multicast_group &&
      options.transport != Transport::ud && options.transport != Transport::srd)
    throw Error(capabilities.device + " has only UD and SRD", {}, "give --connection (-c) SRD")
        .as_unsupported();
  Workload workload{
      .test = options.test,
      .transport =
          options.multicast_group ? Transport::ud : options.transport.value_or(Transport::rc),
      .atomic = options.atomic.value_or(AtomicOperation::fetch_and_add),
      .sizes = plan_sizes(options, capabilities, agreed),
      .all_sizes = (options.all_sizes && !options.endless) || options.sizes,
      .added_warm_up = options.warm_up.value_or(0),
      .bidirectional = options.bidirectional,
      .qps =
          std::max(options.qps.value_or(1), options.thread_count()) * (options.dual_port ? 2 : 1),
      .immediate = options.has_immediate(),
      .multicast = options.multicast_group,
      .dual_port = options.dual_port,
      .per_port = options.report_per_port,
      .endless = options.endless,
      .announced_iterations =
          options.duration ? 0 : options.iterations.value_or(defaults::iterations(options.test)),
      .think_time = std::chrono::microseconds(options.think_time_us.value_or(0)),
      .threads = options.thread_count(),
      .repeat_count = options.repeat_count.value_or(1),
      .loads = options.loads.value_or(std::vector<double>()),
      .arrivals = options.arrivals.value_or(Arrivals::fixed),
      .verifies = options.verifies(),
      .timestamps = options.timestamps == TimestampSource::adapter,
      .allows_loss = agreed.judges_loss,
      .sizes_are_listed = options.sizes.has_value(),
      .walks_buffer = options.walk_bytes.has_value(),
      .has_gpu = agreed.has_gpu == true};
  workload.immediate = workload.immediate || needs_numbers(options, workload);
  if (options.endless) {
    workload.timing = {.duration = options.duration.value_or(defaults::duration),
                       .is_period = true};
  } else if (options.duration) {
    // An open loop has no ramp to leave out.
    const Duration quarter = options.loads
                                 ? Duration::zero()
                                 : std::chrono::floor<std::chrono::seconds>(*options.duration / 4);
    workload.timing = {.duration = *options.duration, .margin = options.margin.value_or(quarter)};
  } else {
    workload.iterations = workload.announced_iterations;
  }
  if (options.test.is_latency() && !options.warm_up) {
    workload.left_out = std::min<std::uint64_t>(workload.iterations / 10, 100);
    // perftest calibrates its clock before it first answers, which takes a fifth of a second.
    if (agreed.kind == PeerKind::perftest && options.test.is_ping_pong())
      workload.left_out = std::max<std::uint64_t>(workload.left_out, 1);
  }
  return workload;
}

// A frame's size and count follow from the headers and the flows.
Workload plan_raw_workload(Options options, const RawPlan& raw, const Offer& agreed) {
  options.transport = Transport::raw;
  options.size_bytes = raw.size_bytes;
  options.bidirectional = options.bidirectional || raw.forwards;
  if (!options.iterations) {
    const std::uint64_t one_turn = std::uint64_t{raw.flow_schedule.flows} * raw.flow_schedule.burst;
    options.iterations = std::max(defaults::iterations(options.test),
                                  round_up(one_turn, options.post_list.value_or(1)));
  }
  // The link's MTU limits a frame, and has been checked.
  Offer without_size_limit = agreed;
  without_size_limit.max_message_bytes = Capabilities::unlimited;
  Workload workload = plan_workload(options, {}, without_size_limit);
  const Test test = options.test;
  if (test.metric == Metric::burst_latency && !options.warm_up)
    workload.left_out =
        std::min<std::uint64_t>(workload.iterations / raw.flow_schedule.burst / 10, 100);
  if (test.metric == Metric::rule_rate) workload.left_out = 0;
  // The peer may be perftest, whose first answer is late. A timed run starts at the first answer.
  if (test.is_ping_pong() && (workload.timing ? workload.added_warm_up == 0 : !options.warm_up))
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
