#pragma once

#include "parameters/plan.h"

namespace perftest {

// Throws for options that no raw Ethernet tool could run together.
void refuse_raw_contradictions(const Options& options);

// Throws for a count that does not suit the flows or the rules.
void refuse_raw_counts(const Workload& workload, const RawPlan& raw);

}  // namespace perftest
