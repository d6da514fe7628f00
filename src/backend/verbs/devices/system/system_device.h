#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/verbs/devices/device.h"

namespace perftest {

// The devices of libibverbs, in its order.
[[nodiscard]] std::vector<std::string> system_device_names();
[[nodiscard]] std::unique_ptr<Device> open_system_device(const std::string& name);

// With librdmacm's context, which its connections belong to.
[[nodiscard]] std::unique_ptr<Device> open_cm_device(const std::string& name);

}  // namespace perftest
