#pragma once

#include <cstdint>
#include <optional>

#include "backend/verbs/devices/device.h"

// Limits that only libmlx5 can query. Other devices, and builds without it, give no answer.
namespace perftest {

// The reads and atomics that a DC QP may have outstanding. Verbs report only RC's limit.
[[nodiscard]] std::optional<std::uint32_t> dc_read_limit(const Device& device);

// True if the adapter is known to lack BlueFlame, and so fetches each work request over PCIe.
[[nodiscard]] bool lacks_blueflame(const Device& device);

}  // namespace perftest
