#pragma once

#include <memory>
#include <optional>
#include <string>

#include "backend/verbs/devices/device.h"

namespace perftest {

// With no name, the first adapter. A built-in device is never taken in its place.
[[nodiscard]] std::unique_ptr<Device> open_device(const std::optional<std::string>& name);

// The same for raw packet QPs, where the name may also be an interface's.
[[nodiscard]] std::unique_ptr<Device> open_raw_device(const std::optional<std::string>& name);

}  // namespace perftest
