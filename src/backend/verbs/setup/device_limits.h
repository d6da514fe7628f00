#pragma once

#include <infiniband/verbs.h>

#include "workload/capabilities.h"

namespace perftest {

// What the attributes of a device and its port allow, with its quirks. Drivers leave attributes
// that they do not know at 0, so a limit of 0 refuses nothing here, and the verb itself decides.
[[nodiscard]] Capabilities capabilities_of(const ibv_device_attr& device,
                                           const ibv_port_attr& port);

}  // namespace perftest
