#pragma once

#include <string>

#include "control/lobby.h"
#include "parameters/service_plan.h"

namespace perftest {

// One client's test under `perftest serve`, in a process that does nothing else. It gives a line
// for the log. `signals` is a signalfd.
[[nodiscard]] std::string serve_test(Caller client, const ServicePlan& service, Descriptor signals);

}  // namespace perftest
