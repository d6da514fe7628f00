#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "util/error.h"

namespace perftest {

// Returns the locked-memory limit, or nothing if it does not apply to this process.
[[nodiscard]] std::optional<std::uint64_t> lockable_bytes();

// Builds the error for a call that failed to pin about `bytes` more. It mentions the locked-memory
// limit only if that was the cause.
[[nodiscard]] Error pinning_failure(const std::string& what, int code, std::uint64_t bytes);

}  // namespace perftest
