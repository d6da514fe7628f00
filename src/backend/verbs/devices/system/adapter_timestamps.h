#pragma once

#include <memory>

#include "backend/verbs/devices/completion_timestamps.h"

namespace perftest {

// Returns null unless the adapter timestamps completions and its clock can be read.
[[nodiscard]] std::unique_ptr<CompletionTimestamps> adapter_timestamps(ibv_context* context);

}  // namespace perftest
