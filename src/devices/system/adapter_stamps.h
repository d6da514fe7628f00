#pragma once

#include <memory>

#include "devices/stamps.h"

namespace perftest {

// Null unless the adapter stamps completions, and its clock can be read.
[[nodiscard]] std::unique_ptr<Stamps> adapter_stamps(ibv_context* context);

}  // namespace perftest
