#include "backend/verbs/data_path/open_verbs.h"

#include "backend/verbs/data_path/verbs_queue.h"
#include "backend/verbs/setup/verbs_backend.h"
#include "engine/queue_loops.h"

namespace perftest {

std::unique_ptr<Backend> open_verbs(const DeviceSelector& selector) {
  if (selector.test.raw) return nullptr;
  const auto make_loops = [](const QpSet& qp_set, const StreamPlan& plan,
                             TickRate) -> std::unique_ptr<LoopSource> {
    return std::make_unique<QueueLoops<VerbsQueue>>(qp_set, plan);
  };
  return std::make_unique<VerbsBackend>(selector, make_loops);
}

}  // namespace perftest
