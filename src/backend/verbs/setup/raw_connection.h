#pragma once

#include <cstdint>

#include "backend/verbs/devices/device.h"
#include "workload/stream_plan.h"

namespace perftest {

// Takes a raw packet QP from RESET to ready. It has no peer, so it needs little but the port.
void open_raw_qp(Device& device, ibv_qp* qp, const StreamPlan& plan);

[[noreturn]] void fail_raw_qp(Device& device, std::uint8_t port, int code);

}  // namespace perftest
