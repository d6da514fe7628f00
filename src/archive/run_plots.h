#pragma once

#include <span>

#include "archive/archive.h"
#include "archive/plot.h"

namespace perftest {

// In the order of the page. The same test of several files comes side by side.
[[nodiscard]] std::vector<Plot> plots_of(std::span<const Archive> archives);

}  // namespace perftest
