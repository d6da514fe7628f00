#pragma once

#include "backend/verbs/devices/device.h"
#include "control/control_protocol.h"
#include "result/run_result.h"

namespace perftest {

// Adds what can be learned about the path to an error about exhausted retries or stalled traffic.
// Both ends must call it after the run has stopped.
[[nodiscard]] Error diagnose_path(const Error& reason, const StreamPlan& plan, const Setup& setup,
                                  Device& device, ControlProtocol& peer);

}  // namespace perftest
