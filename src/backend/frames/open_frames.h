#pragma once

#include <memory>

#include "backend/backend.h"

namespace perftest {

[[nodiscard]] std::unique_ptr<Backend> open_frames(const DeviceSelector& selector);

}  // namespace perftest
