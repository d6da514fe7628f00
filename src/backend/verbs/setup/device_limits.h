#pragma once

#include <infiniband/verbs.h>

#include "workload/capabilities.h"

namespace perftest {

// Derives the capabilities from the attributes and the quirks. Drivers leave unknown attributes at
// 0, so a limit of 0 is not enforced here, and the verbs call itself decides.
[[nodiscard]] Capabilities capabilities_of(const ibv_device_attr& device,
                                           const ibv_port_attr& port);

}  // namespace perftest
