#pragma once

#include <string>

#include "commands/serve/service_plan.h"
#include "control/listener.h"

namespace perftest {

// Runs one client's test for `perftest serve`, in a process of its own, and returns a line for the
// log. `signals` is a signalfd.
[[nodiscard]] std::string serve_test(PendingClient client, const ServicePlan& service,
                                     Descriptor signals);

}  // namespace perftest
