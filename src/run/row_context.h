#pragma once

#include "control/dialect.h"
#include "measure/result.h"
#include "parameters/plan.h"
#include "run/crew.h"

namespace perftest {

// What a row's loop did not know: the whole plan, the devices, and both sides' tallies.
struct RowContext {
  const Plan* plan;
  const Crew* crew;
  Step step;
  const Tally* own;
  const Tally* theirs;
};

// Adds to the row what the verdict needs of that.
void add_context(Row& row, const RowContext& context);

}  // namespace perftest
