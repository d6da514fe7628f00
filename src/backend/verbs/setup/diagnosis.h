#pragma once

#include "backend/verbs/devices/device.h"
#include "control/control_protocol.h"
#include "result/run_result.h"

namespace perftest {

// For retries that ran out, or traffic that stalled: the same error with what can be found out of
// the path. Both ends call it, once the run has stopped.
[[nodiscard]] Error diagnose_path(const Error& reason, const StreamPlan& plan, const Setup& setup,
                                  Device& device, ControlProtocol& peer);

}  // namespace perftest
