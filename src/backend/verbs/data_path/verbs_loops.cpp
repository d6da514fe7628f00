#include "backend/verbs/data_path/verbs_loops.h"

#include "backend/verbs/data_path/verbs_queue.h"
#include "engine/queue_loops.h"

namespace perftest {

std::unique_ptr<LoopSource> verbs_loops(const QpSet& qp_set, const StreamPlan& plan) {
  return std::make_unique<QueueLoops<VerbsQueue>>(qp_set, plan);
}

}  // namespace perftest
