#include "run/worker.h"

#include "backend/frames/frame_loops.h"
#include "backend/verbs/data_path/verbs_loops.h"
#include "run/address_probe.h"

namespace perftest {

Worker::Worker(Plan plan, WorkerPlacement placement, const Parts& parts)
    : plan_(std::move(plan)),
      placement_(std::move(placement)),
      parts_(parts),
      resources_(*placement_.device, placement_.ports, plan_,
                 {parts.local_host->payload(), placement_.gpu}),
      loops_(plan_.raw ? frame_loops(resources_.qp_set(), plan_, parts.local_host->clock().rate())
                       : verbs_loops(resources_.qp_set(), plan_)),
      wait_(parts.local_host->clock(), *parts.stop,
            placement_.ports.front().device.kind != DeviceKind::adapter || placement_.shares_a_core,
            plan_.queues.events
                ? std::bind_front(&LoopSource::sleep, loops_.get(), parts.stop->descriptor())
                : WaitPolicy::Sleep()),
      series_(parts.local_host->clock().rate()),
      live_(plan_.output.interval && plan_.workload.test.is_latency()
                ? std::make_unique<LiveHistogram>()
                : nullptr),
      context_{.clock = &parts.local_host->clock(),
               .wait = &wait_,
               .stop = parts.stop,
               .progress = parts.progress,
               .series = &series_,
               .live = live_.get()} {}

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

RoundFacts Worker::facts_for(Step step) const {
  return {.step = step,
          .number = rounds_,
          .first_qp = parts_.first_qp,
          .peer_receive_depth = resources_.qp_set().qps.front().peer_depth,
          .device_paces = caps().has_static_rate,
          .receive_room = loops_->receive_room()};
}

std::unique_ptr<Loop> Worker::prepare(Step step) {
  ++rounds_;
  series_.begin_round();
  return loops_->make_loop(context_, stream_config(plan_, facts_for(step)));
}

std::unique_ptr<Loop> Worker::prepare_own_warm_up(std::size_t size_index) {
  return loops_->make_loop(context_,
                           own_warm_up_config(plan_, facts_for({.size_index = size_index})));
}

}  // namespace perftest
