#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "util/error.h"

namespace perftest {

// Nothing if the limit does not bind this process.
[[nodiscard]] std::optional<std::uint64_t> lockable_bytes();

// For a call that had to pin about `bytes` more. It names the limit only if that was in the way.
[[nodiscard]] Error pinning_failure(const std::string& what, int code, std::uint64_t bytes);

}  // namespace perftest
