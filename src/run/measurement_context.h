#pragma once

#include "result/measurement.h"
#include "run/worker_pool.h"

namespace perftest {

// What a loop does not know when it makes its row: the whole plan, the devices and both sides'
// counts.
struct MeasurementContext {
  const StreamPlan* plan;
  const WorkerPool* workers;
  Step step;
  const SideCounts* own;
  const SideCounts* theirs;
};

// Adds to the row the parts of the context that the verdict needs.
void add_context(Measurement& row, const MeasurementContext& context);

// The periods of an endless run stand for all of its time. So if this side waited long for the peer
// before or after one, that time is added to it.
void add_stall(Measurement& period, const StreamPlan& plan, Duration waited);
// Adds so many seconds of a stall, however few they are.
void count_stall(Measurement& period, const StreamPlan& plan, double stall);

}  // namespace perftest
