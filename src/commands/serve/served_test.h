#pragma once

#include <string>

#include "commands/serve/service_plan.h"
#include "control/listener.h"

namespace perftest {

// One client's test under `perftest serve`, in a process that does nothing else. It gives a line
// for the log. `signals` is a signalfd.
[[nodiscard]] std::string serve_test(PendingClient client, const ServicePlan& service,
                                     Descriptor signals);

}  // namespace perftest
