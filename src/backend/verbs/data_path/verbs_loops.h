#pragma once

#include <memory>

#include "backend/verbs/setup/qp_set.h"
#include "engine/loop_source.h"

namespace perftest {

// The engine's loops on these QPs, which must outlive them.
[[nodiscard]] std::unique_ptr<LoopSource> verbs_loops(const QpSet& qp_set, const StreamPlan& plan);

}  // namespace perftest
