#pragma once

#include <memory>

#include "backend/verbs/devices/device.h"

namespace perftest {

// Opens soft0, which runs RC, UC and UD over shared memory between one user's local processes.
[[nodiscard]] std::unique_ptr<Device> open_soft_device();

}  // namespace perftest
