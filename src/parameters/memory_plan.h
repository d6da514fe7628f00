#pragma once

#include "parameters/plan.h"

namespace perftest {

// The memory's part of `make_plan`. It reads the plan's workload, role and queues.
[[nodiscard]] MemoryPlan plan_memory(const Request& request, const Plan& plan, const Offer& agreed);

}  // namespace perftest
