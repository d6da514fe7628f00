#pragma once

#include "parameters/plan.h"

namespace perftest {

// The workload's and the role's part of `make_plan`.

[[nodiscard]] Workload plan_workload(const Options& options, const Capabilities& capabilities,
                                     const Offer& agreed);
[[nodiscard]] Role plan_role(const Workload& workload, Side side, bool reversed, PeerKind peer);

[[nodiscard]] Workload plan_raw_workload(Options options, const RawPlan& raw, const Offer& agreed);
[[nodiscard]] Role plan_raw_role(const Workload& workload, const RawPlan& raw, Side side,
                                 PeerKind peer);

}  // namespace perftest
