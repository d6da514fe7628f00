#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/verbs/devices/device.h"

namespace perftest {

// Lists the devices in the order that libibverbs does.
[[nodiscard]] std::vector<std::string> system_device_names();
[[nodiscard]] std::unique_ptr<Device> open_system_device(const std::string& name);

// Opens the device with librdmacm's own context, to which its connections belong.
[[nodiscard]] std::unique_ptr<Device> open_cm_device(const std::string& name);

}  // namespace perftest
