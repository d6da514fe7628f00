#include "backend/frames/wire.h"

#include <fmt/format.h>

#include <string>

namespace perftest {
namespace {

bool await_outbox(const LoopContext& context, const auto& is_ready) {
  Outbox& outbox = *context.wire->outbox;
  const auto became_ready = [&] { return outbox.collect() && is_ready(outbox); };
  if (is_ready(outbox) || became_ready()) [[likely]]
    return true;
  const Ticks now = context.clock->now();
  if (spin_until(context, now, now + context.clock->rate().ticks(context.wire->patience()),
                 became_ready))
    return true;
  if (context.stop->raised()) return false;
  throw nothing_leaves(context.wire->patience());
}

// The client's tags say when its run is over.
StreamConfig untimed(StreamConfig round) {
  round.timing.reset();
  return round;
}

}  // namespace

bool await_room(const LoopContext& context) {
  return await_outbox(context, [](Outbox& outbox) { return outbox.make_room(0); });
}

void await_departure(const LoopContext& context) {
  await_outbox(context, [](const Outbox& outbox) { return outbox.is_empty(); });
}

Wire::Wire(const QpSet& lanes, const Plan& whole, TickRate rate)
    : plan(whole),
      raw(*whole.raw),
      port(*lanes.device->raw()),
      steering(lanes, raw, whole.role.side, whole.path.port) {
  const Test test = plan.workload.test;
  if (plan.role.sends && test.moves_frames()) outbox.emplace(lanes, plan, rate);
  if (!plan.role.receives) return;
  inbox.emplace(lanes, plan);
  port.start_receiving({.frame_bytes = raw.room_bytes, .total_bytes = ring_bytes()});
  steering.install();
}

// A stream's must outlast a time slice without the CPU. A ping-pong's should stay in the cache.
std::uint64_t Wire::ring_bytes() const {
  return (plan.workload.test.streams() || plan.workload.echoes() ? 32 : 1) * mebibyte;
}

// The kernel puts a header before each frame in the ring, and rounds the two up.
std::uint64_t Wire::receive_room() const {
  if (raw.has_software_rules) return ring_bytes() / (2 * (raw.room_bytes + std::uint64_t{128}));
  return plan.queues.receive_depth - plan.queues.receive_list + 1;
}

RxConfig Wire::rx_config(TickRate rate) const {
  const Workload& workload = plan.workload;
  const bool is_bandwidth = !workload.test.is_latency();
  return {
      .flow_schedule = raw.flow_schedule,
      .has_ports = raw.headers.has_ports(),
      .size_bytes = raw.size_bytes,
      .frames = workload.timing ? std::nullopt : std::optional(workload.iterations * workload.qps),
      .warm_up = workload.added_warm_up * workload.qps,
      .count_is_typed = raw.count_is_typed,
      .stops_at_count = is_bandwidth,
      .may_join_late = is_bandwidth && workload.timing && !plan.control.loopback,
      .is_endless = workload.is_one_endless_round(),
      .rate = rate};
}

Strays Wire::strays(std::uint64_t more_foreign) {
  Strays all = inbox ? inbox->strays() : Strays{};
  all.foreign += more_foreign;
  if (const auto counters = port.counters()) {
    if (inbox) all.unmatched = counters->unmatched;
    if (inbox) all.dropped_from_ring = counters->dropped_from_ring;
    if (outbox) all.unsent = counters->unsent;
  }
  return all - earlier_strays_;
}

Error Wire::silence(bool any_came) {
  const Strays seen = strays();
  const std::string waited = show_seconds(patience());
  std::string cause;
  if (seen.dropped_from_ring > 0)
    cause = fmt::format("the kernel dropped {} from its full ring", *seen.dropped_from_ring);
  if (any_came)
    return Error("no more frames came for " + waited, cause,
                 "check the link, and that both sides have the same options");
  if (const std::uint64_t misfits = seen.too_short + seen.oversized; misfits > 0)
    cause = fmt::format("{} frames came that were not of {} bytes", misfits, raw.size_bytes);
  else if (seen.unsent > 0)
    cause = fmt::format("the kernel dropped {} of our frames", *seen.unsent);
  return Error(
      "the peer did not answer within " + waited, cause,
      "check that it runs, with the same size, addresses and ports, and that -E is its MAC");
}

std::unique_ptr<Loop> raw_traffic(const LoopContext& context, const StreamConfig& round) {
  switch (context.wire->plan.workload.test.metric) {
    case Metric::latency:
      if (round.role.leads && context.wire->plan.workload.uses_rings())
        return frame_requests(context, round);
      if (round.load) return frame_stream(context, untimed(round));
      return frame_ping_pong(context, round);
    case Metric::rule_rate:
      return rule_creation(context, round);
    case Metric::burst_latency:
      if (round.role.leads) return timed_bursts(context, round);
      break;
    case Metric::bandwidth:
      break;
  }
  return frame_stream(context, round);
}

}  // namespace perftest
