#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/verbs/devices/device.h"

namespace perftest {

// Opens the named device, or else the first adapter. It never falls back to a built-in device.
[[nodiscard]] std::unique_ptr<Device> open_device(const std::optional<std::string>& name);

// Opens a device for raw packet QPs. The name may also be that of a network interface.
[[nodiscard]] std::unique_ptr<Device> open_raw_device(const std::optional<std::string>& name);

}  // namespace perftest
