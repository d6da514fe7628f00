#pragma once

#include "control/control_protocol.h"
#include "result/measurement.h"
#include "run/worker_pool.h"
#include "workload/plan.h"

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

}  // namespace perftest
