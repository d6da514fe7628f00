#include "run/worker.h"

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

Worker::Worker(const Plan& plan, const Station& station, Watchdog& watchdog)
    : plan_(&plan),
      resources_(station.device(), station.port(), plan),
      idle_(resources_.lanes(), station.clock(), watchdog.stop(),
            station.port().device.kind != DeviceKind::adapter || station.placement().shares_a_core),
      bench_{.lanes = &resources_.lanes(),
             .clock = &station.clock(),
             .idle = &idle_,
             .stop = &watchdog.stop(),
             .pulse = &watchdog.pulse()} {
  if (plan.raw)
    bench_.wire = &wire_.emplace(resources_.lanes(), plan, station.clock().rate());
  else if (plan.role.receives)
    bench_.receives =
        &receives_.emplace(resources_.lanes(), plan.workload, plan.queues, plan.memory);
}

void Worker::connect(std::span<const Endpoint> remote) {
  if (!plan_->raw) resources_.connect(remote, plan_->path);
}

Round Worker::round_for(Step step) const {
  const Workload& workload = plan_->workload;
  const Queues& queues = plan_->queues;
  const std::uint32_t size = workload.sizes.at(step.size_index);
  return {.role = plan_->role,
          .message = {.operation = operation_of(workload),
                      .bytes = size,
                      .is_inline = size <= granted().inline_bytes,
                      .datagram = workload.transport == Transport::ud,
                      .posting = granted().posting},
          .reliable = workload.reliable(),
          .iterations = step.is_warm_up ? workload.added_warm_up : workload.iterations,
          .timing = step.is_warm_up ? std::nullopt : workload.timing,
          .bidirectional = workload.bidirectional,
          .send_depth = queues.send_depth,
          .list = {.length = queues.post_list,
                   .signal_every = queues.cq_moderation.at(step.size_index),
                   .layout = Layout::for_stream(size, plan_->memory)},
          .added_warm_up = workload.added_warm_up,
          .left_out = workload.left_out,
          .keeps_samples = plan_->output.keeps_samples()};
}

std::unique_ptr<Traffic> Worker::prepare(Step step) {
  if (wire_) return raw_traffic(bench_, round_for(step));
  // A passive side runs no loop, and a stream with neither half is just that.
  const bool times_round_trips = plan_->workload.test.is_latency() && !plan_->role.passive();
  return times_round_trips ? latency_traffic(bench_, round_for(step))
                           : bandwidth_traffic(bench_, round_for(step));
}

}  // namespace perftest
