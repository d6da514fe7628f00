#pragma once

#include <string>

#include "host/conditions.h"

namespace perftest {

// Those of the interface's statistics, as ethtool -S shows them, that count pause frames.
[[nodiscard]] Counters read_pause_counters(const std::string& interface);

}  // namespace perftest
