#pragma once

#include <memory>

#include "backend/verbs/setup/qp_set.h"
#include "engine/loop_source.h"

namespace perftest {

// Makes the engine's loops for these QPs. The QPs must outlive the loops.
[[nodiscard]] std::unique_ptr<LoopSource> verbs_loops(const QpSet& qp_set, const StreamPlan& plan);

}  // namespace perftest
