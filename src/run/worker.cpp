#include "run/worker.h"

#include <functional>
#include <utility>

namespace perftest {

Worker::Worker(StreamPlan plan, const WorkerPlacement& placement, const Parts& parts)
    : plan_(std::move(plan)),
      first_qp_(parts.first_qp),
      connection_(parts.local_host->backend().open(plan_, placement.request)),
      wait_(parts.local_host->clock(), *parts.stop,
            !parts.local_host->ports().at(placement.request.device).is_hardware ||
                placement.shares_a_core,
            plan_.queues.events ? std::bind_front(&LoopSource::sleep, &connection_->loops(),
                                                  parts.stop->descriptor())
                                : WaitPolicy::Sleep()),
      series_(parts.local_host->clock().rate()),
      live_(parts.has_live_histogram ? std::make_unique<LiveHistogram>() : nullptr),
      context_{.clock = &parts.local_host->clock(),
               .wait = &wait_,
               .stop = parts.stop,
               .progress = parts.progress,
               .series = &series_,
               .live = live_.get()} {}

RoundFacts Worker::facts_for(Step step) const {
  const ConnectionInfo info = connection_->info();
  return {.step = step,
          .number = rounds_,
          .first_qp = first_qp_,
          .peer_receive_depth = info.peer_receive_depth,
          .device_paces = info.has_static_rate,
          .receive_room = connection_->loops().receive_room()};
}

std::unique_ptr<Loop> Worker::prepare(Step step) {
  ++rounds_;
  series_.begin_round();
  return connection_->loops().make_loop(context_, stream_config(plan_, facts_for(step)));
}

std::unique_ptr<Loop> Worker::prepare_own_warm_up(std::size_t size_index) {
  return connection_->loops().make_loop(
      context_, own_warm_up_config(plan_, facts_for({.size_index = size_index})));
}

}  // namespace perftest
