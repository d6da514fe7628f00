#include "backend/verbs/setup/transports/qp_kind.h"

#include <fmt/format.h>

#include "backend/verbs/setup/transports/reorder.h"
#include "util/error.h"

namespace perftest {

ibv_context* QpKind::adapter() const {
  if (device_->verbs() == nullptr)
    throw Error(fmt::format("--connection (-c) {} cannot run",
                            name_in(transport_names, plan_->workload.transport)),
                device_->identity().name + " has only RC, UC and UD", "choose one of those")
        .as_unsupported();
  return device_->verbs();
}

std::unique_ptr<QpKind> qp_kind_for(Device& device, const StreamPlan& plan) {
  const Transport transport = plan.workload.transport;
  if (transport == Transport::xrc) return xrc_qps(device, plan);
  if constexpr (is_built(Transport::dc))
    if (transport == Transport::dc) return dc_qps(device, plan);
  if constexpr (is_built(Transport::srd))
    if (transport == Transport::srd) return srd_qps(device, plan);
  if (plan.queues.reorders) return reordering_rc_qps(device, plan);
  return std::make_unique<QpKind>(device, plan);
}

}  // namespace perftest
