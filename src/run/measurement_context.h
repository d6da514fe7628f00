#pragma once

#include "control/control_protocol.h"
#include "result/measurement.h"
#include "run/worker_pool.h"
#include "workload/plan.h"

namespace perftest {

// What a row's loop did not know: the whole plan, the devices, and both sides' counts.
struct MeasurementContext {
  const StreamPlan* plan;
  const WorkerPool* workers;
  Step step;
  const SideCounts* own;
  const SideCounts* theirs;
};

// Adds to the row what the verdict needs of that.
void add_context(Measurement& row, const MeasurementContext& context);

}  // namespace perftest
