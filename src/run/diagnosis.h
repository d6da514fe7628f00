#pragma once

#include "control/dialect.h"
#include "report/record.h"
#include "run/station.h"

namespace perftest {

// For retries that ran out, or traffic that stalled: the same error with what can be found out of
// the path. Both ends call it, once the run has stopped.
[[nodiscard]] Error diagnose_path(const Error& reason, const Plan& plan, const Setup& setup,
                                  const Station& station, Dialect& peer);

}  // namespace perftest
