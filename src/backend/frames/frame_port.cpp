#include "backend/frames/frame_port.h"

#include <fmt/format.h>

#include "util/units.h"

namespace perftest {

FramePort::FramePort(const QpSet& qp_set, const StreamPlan& whole, TickRate rate)
    : plan(whole),
      raw(*whole.raw),
      device_port(*qp_set.device->raw()),
      queue(qp_set, whole),
      steering(qp_set, raw, whole.path.port) {
  if (plan.role.sends && plan.workload.test.moves_frames()) {
    tx.emplace(queue, plan, rate);
    device_port.start_sending(plan.workload.searches());
  }
  if (!plan.role.receives) return;
  rx.emplace(queue, plan);
  ring_room_ = device_port.start_receiving({.frame_bytes = raw.room_bytes,
                                            .total_bytes = plan.backlog_bytes(),
                                            .ports = {raw.headers.source.port, raw.expected.flows},
                                            .test_ports = raw.expected.test_ports,
                                            .port_at = header_bytes(raw.headers.network) + 2});
  steering.install();
}

void FramePort::begin_round(const LoopContext& context, const StreamConfig& config) {
  if (config.number > 1) forget_strays();
  context_ = context;
  timeout_ = config.timeout;
  size_bytes_ = config.message.bytes;
  first_qp_ = config.first_qp;
  queue.begin_round({});
  if (rx) rx->begin_round();
  if (tx) tx->begin_round(size_bytes_, config.send.signal_every);
  if (rx && plan.workload.sizes_are_listed && !raw.forwards) rx->expect_size(size_bytes_);
}

bool FramePort::await_tx(const auto& is_ready) {
  const auto became_ready = [&] { return tx->collect() && is_ready(); };
  if (is_ready() || became_ready()) [[likely]]
    return true;
  const Ticks now = context_.clock->now();
  if (context_.wait->until(now, now + context_.clock->rate().ticks(timeout_), became_ready))
    return true;
  if (context_.stop->raised()) return false;
  throw nothing_leaves(timeout_);
}

bool FramePort::await_room() {
  return await_tx([this] { return tx->make_room(0); });
}

void FramePort::await_departure() {
  await_tx([this] { return tx->is_empty(); });
}

bool FramePort::is_link_up() const {
  return queue.qp_set().device->port(plan.path.port).state == IBV_PORT_ACTIVE;
}

std::uint64_t FramePort::receive_room() const {
  return ring_room_.value_or(plan.queues.receive_depth - plan.queues.receive_list + 1);
}

RxConfig FramePort::rx_config() const {
  const Workload& workload = plan.workload;
  const bool is_bandwidth = !workload.test.is_latency();
  return {
      .flow_schedule = raw.flow_schedule,
      .has_ports = raw.headers.has_ports(),
      .size_bytes = size_bytes_,
      .frames = workload.timing ? std::nullopt : std::optional(workload.iterations * workload.qps),
      .warm_up = workload.added_warm_up * workload.qps,
      .count_is_given = raw.count_is_given,
      .stops_at_count = is_bandwidth,
      .may_join_late = plan.raw->may_join_late,
      .is_endless = workload.is_one_endless_round(),
      .rate = context_.clock->rate()};
}

// On an adapter each QP is a receive queue, and its frames reach the CPU that polls it.
void FramePort::add_places(SideCounts& counts) const {
  const std::vector<QpContext>& qps = queue.qp_set().qps;
  counts.arrival_clock = device_port.arrival_clock();
  counts.receive_queues = raw.has_software_rules
                              ? device_port.receive_queues()
                              : first_qp_ + static_cast<std::uint32_t>(qps.size());
  for (std::uint32_t flow = 0; flow < counts.flow_ends.size(); ++flow) {
    FlowEnd& end = counts.flow_ends[flow];
    if (end.received.value_or(0) == 0) continue;
    const std::uint32_t index = rx->qp_index_of(flow);
    end.place = raw.has_software_rules ? device_port.place_of(raw.headers.source.port + flow)
                                       : RxPlace{.queue = first_qp_ + index,
                                                 .cpu = rx->cpu(),
                                                 .qp_number = qps[index].qp->qp_num};
  }
}

Strays FramePort::strays(std::uint64_t more_foreign) {
  Strays all = rx ? rx->strays() : Strays{};
  all.foreign += more_foreign;
  if (const auto counters = device_port.counters()) {
    if (rx) all.unmatched = counters->unmatched;
    if (rx) all.dropped_from_ring = counters->dropped_from_ring;
    if (tx) all.unsent = counters->unsent;
  }
  return all - earlier_strays_;
}

Error FramePort::silence(bool any_came) {
  const Strays seen = strays();
  const std::string waited = show_seconds(timeout_);
  std::string cause;
  if (seen.dropped_from_ring > 0)
    cause = fmt::format("the kernel dropped {} from its full ring", *seen.dropped_from_ring);
  if (any_came)
    return Error("no more frames came for " + waited, cause,
                 plan.role.peer == PeerKind::unknown
                     ? "check the link, and that both sides have the same options"
                     : "check the link");
  if (const std::uint64_t misfits = seen.too_short + seen.oversized; misfits > 0)
    cause = fmt::format("{} frames came that were not of {} bytes", misfits, size_bytes_);
  else if (seen.unsent > 0)
    cause = fmt::format("the kernel dropped {} of our frames", *seen.unsent);
  return Error(
      "the peer did not answer within " + waited, cause,
      plan.role.peer == PeerKind::unknown
          ? "check that it runs, with the same size, addresses and ports, and that -E is "
            "its MAC"
          : "check that the path takes frames of this size, with these addresses and ports");
}

}  // namespace perftest
