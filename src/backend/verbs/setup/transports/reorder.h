#pragma once

#include <cstdint>
#include <memory>

#include "backend/verbs/devices/device.h"
#include "backend/verbs/setup/transports/qp_kind.h"
#include "workload/capabilities.h"

namespace perftest {

// mlx5's enhanced reorder: packets may take any path, and receives are consumed in any order. In a
// build whose libmlx5 lacks it, no device has it.

[[nodiscard]] ReorderDepths reorder_depths(const Device& device);
// Returns the flag to pass to mlx5dv_create_qp.
[[nodiscard]] std::uint32_t reorder_flag();
[[nodiscard]] std::unique_ptr<QpKind> reordering_rc_qps(Device& device, const StreamPlan& plan);

}  // namespace perftest
