#pragma once

#include <string>

#include "host/conditions.h"

namespace perftest {

// Reads the interface's pause-frame counters, under the names that ethtool -S shows.
[[nodiscard]] Counters read_pause_counters(const std::string& interface);

}  // namespace perftest
