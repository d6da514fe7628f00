#include "backend/verbs/data_path/open_verbs.h"

#include "backend/verbs/data_path/verbs_loops.h"
#include "backend/verbs/setup/verbs_backend.h"

namespace perftest {

std::unique_ptr<Backend> open_verbs(const DeviceSelector& selector) {
  if (selector.test.raw) return nullptr;
  return std::make_unique<VerbsBackend>(selector,
                                        [](const QpSet& qp_set, const StreamPlan& plan, TickRate) {
                                          return verbs_loops(qp_set, plan);
                                        });
}

}  // namespace perftest
