#pragma once

#include "control/control_protocol.h"
#include "report/run_result.h"
#include "run/local_host.h"

namespace perftest {

// For retries that ran out, or traffic that stalled: the same error with what can be found out of
// the path. Both ends call it, once the run has stopped.
[[nodiscard]] Error diagnose_path(const Error& reason, const Plan& plan, const Setup& setup,
                                  const LocalHost& local_host, ControlProtocol& peer);

}  // namespace perftest
