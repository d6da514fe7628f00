#include "run/worker.h"

#include "run/address_probe.h"

namespace perftest {
namespace {

Operation operation_of(const Workload& workload) {
  switch (workload.test.verb) {
    case Verb::send:
      return Operation::send;
    case Verb::write:
      return Operation::write;
    case Verb::read:
      return Operation::read;
    case Verb::atomic:
      break;
  }
  return workload.atomic == AtomicOperation::fetch_and_add ? Operation::fetch_add
                                                           : Operation::compare_swap;
}

}  // namespace

Worker::Worker(Plan plan, WorkerPlacement placement, const Parts& parts)
    : plan_(std::move(plan)),
      placement_(std::move(placement)),
      parts_(parts),
      resources_(*placement_.device, placement_.ports, plan_,
                 {parts.local_host->payload(), placement_.gpu}),
      idle_(
          resources_.qp_set(), parts.local_host->clock(), *parts.stop, *parts.progress,
          placement_.ports.front().device.kind != DeviceKind::adapter || placement_.shares_a_core),
      series_(parts.local_host->clock().rate()),
      live_(plan_.output.interval && plan_.workload.test.is_latency()
                ? std::make_unique<LiveHistogram>()
                : nullptr),
      timestamps_(plan_.workload.timestamps && plan_.role.leads ? placement_.device->timestamps()
                                                                : nullptr),
      context_{.lanes = &resources_.qp_set(),
               .clock = &parts.local_host->clock(),
               .idle = &idle_,
               .stop = parts.stop,
               .progress = parts.progress,
               .series = &series_,
               .live = live_.get(),
               .timestamps = timestamps_.get()} {
  if (plan_.raw)
    context_.wire = &wire_.emplace(resources_.qp_set(), plan_, context_.clock->rate());
  else if (plan_.role.receives && plan_.workload.uses_rings())
    context_.slot_receives = &slot_receives_.emplace(resources_.qp_set(), plan_);
  else if (plan_.role.receives)
    context_.receives = &receives_.emplace(resources_.qp_set(), plan_);
}

std::vector<QpAddress> Worker::connect(ControlProtocol& peer) {
  if (plan_.path.connects_through_cm) {
    resources_.start_cm(*parts_.local_host->route(), *context_.stop);
    peer.synchronise();
    resources_.join_through_cm();
    peer.synchronise();
  }
  std::vector<QpAddress> remote = peer.exchange_addresses(qp_addresses());
  if (plan_.control.probes_client)
    probe_client(*placement_.device, resources_.path_of(0), plan_, remote, peer, *context_.stop);
  if (!plan_.raw) resources_.connect(remote);
  if (auto again = peer.connected(); !again.empty() && again != remote) {
    remote = std::move(again);
    resources_.set_remote(remote);
  }
  return remote;
}

// An overload test has no credits, and nor has a round whose every receive is posted beforehand.
std::uint64_t Worker::receive_window(Step step) const {
  const Workload& workload = plan_.workload;
  const Queues& queues = plan_.queues;
  if (!step.is_warm_up && workload.tests_overload(0)) return no_limit;
  const std::uint64_t each = step.is_warm_up ? workload.added_warm_up : workload.iterations;
  const bool is_counted = step.is_warm_up || !workload.timing;
  if (wire_) {
    const std::uint64_t room = wire_->receive_room();
    return is_counted && each * workload.qps <= room ? no_limit : room;
  }
  // A shared queue's receives are replaced QP by QP, so it may hold fewer than its depth.
  const std::uint32_t qps = queues.shared_receive_queue ? workload.qps : 1;
  const std::uint32_t per_qp =
      queues.receive_depth / qps / queues.receive_list * queues.receive_list;
  if (is_counted && each <= per_qp) return no_limit;
  const std::uint32_t posted = queues.receive_depth - ((queues.receive_list - 1) * qps);
  return std::max(qps > 1 ? posted / 2 : posted, 1U);
}

StreamConfig Worker::round_for(Step step) const {
  const Workload& workload = plan_.workload;
  const Queues& queues = plan_.queues;
  const std::uint32_t size = workload.sizes.at(step.size_index);
  std::optional<Pace> pace;
  if (!plan_.paces.empty() && !caps().has_static_rate) pace = plan_.paces.at(step.size_index);
  if (pace && pace->limiter == Limiter::packet_pacing) pace.reset();
  return {.role = plan_.role,
          .message = {.operation = operation_of(workload),
                      .bytes = size,
                      .is_inline = size <= caps().inline_bytes && !plan_.memory.gpu,
                      .datagram = workload.transport == Transport::ud,
                      .posting = caps().posting,
                      .immediate = workload.immediate,
                      .names_destination = workload.transport >= Transport::xrc,
                      .num_sge = queues.num_sge,
                      .walk = plan_.memory.walk_bytes > 0
                                  ? AddressPattern::for_stream(size, plan_.memory)
                                  : AddressPattern{},
                      .walks_at_random = plan_.memory.walks_at_random},
          .reliable = workload.reliable(),
          .iterations = step.is_warm_up ? workload.added_warm_up : workload.iterations,
          .timing = step.is_warm_up ? std::nullopt : workload.timing,
          .bidirectional = workload.bidirectional,
          .send_depth = queues.send_depth,
          .list = {.length = queues.post_list,
                   .signal_every = queues.cq_moderation.at(step.size_index),
                   .layout = AddressPattern::for_stream(size, plan_.memory)},
          .poll_batch = queues.completions_per_poll,
          .pace = pace,
          .credit_depth = queues.has_credits ? queues.receive_depth : 0,
          .per_port = workload.per_port && !step.is_warm_up,
          .endless = workload.is_one_endless_round() && !step.is_warm_up,
          .is_paced = workload.is_paced,
          .tests_overload = workload.tests_overload(step.load_index),
          .reports_arrivals = workload.reports_arrivals,
          .watches_writes = workload.watches_writes,
          .receive_window = receive_window(step),
          .timeout = plan_.control.progress_timeouts.at(step.size_index),
          .added_warm_up = workload.added_warm_up,
          .left_out = workload.left_out,
          .keeps_samples = plan_.output.keeps_samples(),
          .has_gpu = workload.has_gpu,
          .gap = workload.think_time,
          .load = workload.loads.empty() ? std::nullopt
                                         : std::optional(workload.loads.at(step.load_index)),
          .arrivals = workload.arrivals,
          .load_phase = workload.load_phase,
          .drains = workload.rounds() > 1 || (workload.endless && !workload.is_one_endless_round()),
          .ring = plan_.memory.rings.empty() ? SlotRing{} : plan_.memory.rings.at(step.size_index),
          .verifies = workload.verifies,
          .number = rounds_,
          .first_qp = parts_.first_qp};
}

std::unique_ptr<Loop> Worker::prepare(Step step) {
  if (wire_ && rounds_ > 0) wire_->forget_strays();
  ++rounds_;
  series_.begin_round();
  if (wire_) return raw_traffic(context_, round_for(step));
  if (plan_.workload.checks_streams()) return checked_traffic(context_, round_for(step));
  if (plan_.workload.uses_rings()) return request_traffic(context_, round_for(step));
  // A passive side runs no loop, and a stream with neither half is just that.
  const bool times_round_trips = plan_.workload.test.is_latency() && !plan_.role.passive();
  return times_round_trips ? latency_traffic(context_, round_for(step))
                           : bandwidth_traffic(context_, round_for(step));
}

std::unique_ptr<Loop> Worker::prepare_own_warm_up(std::size_t size_index) {
  StreamConfig round = round_for({.size_index = size_index, .is_warm_up = true});
  round.iterations = plan_.workload.own_warm_up;
  round.pace.reset();
  round.reports_arrivals = round.watches_writes = false;
  return bandwidth_traffic(context_, round);
}

}  // namespace perftest
