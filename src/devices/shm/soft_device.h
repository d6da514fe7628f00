#pragma once

#include <memory>
#include <string_view>

#include "devices/device.h"

namespace perftest {

// RC, UC and UD between one user's processes on one machine, through shared memory.
[[nodiscard]] std::unique_ptr<Device> open_soft_device();

}  // namespace perftest
