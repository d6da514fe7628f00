#pragma once

#include <memory>

#include "backend/backend.h"

namespace perftest {

[[nodiscard]] std::unique_ptr<Backend> open_verbs(const DeviceSelector& selector);

}  // namespace perftest
