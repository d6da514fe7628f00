#pragma once

#include <span>

#include "output/html/plot.h"
#include "output/saved/archive.h"

namespace perftest {

// In the order of the page. The same test of several files comes side by side.
[[nodiscard]] std::vector<Plot> plots_of(std::span<const Archive> archives);

}  // namespace perftest
