#pragma once

#include <functional>
#include <string>

#include "commands/serve/service_plan.h"
#include "control/listener.h"

namespace perftest {

// Runs one client's test for `perftest serve`, in a process of its own, and gives `tell` a line for
// the log. `signals` is a signalfd.
void serve_test(PendingClient client, const ServicePlan& service, Descriptor signals,
                const std::function<void(const std::string&)>& tell);

}  // namespace perftest
