#pragma once

#include <memory>
#include <string_view>

#include "backend/verbs/devices/device.h"

namespace perftest {

// RC, UC and UD between one user's processes on one machine, through shared memory.
[[nodiscard]] std::unique_ptr<Device> open_soft_device();

}  // namespace perftest
