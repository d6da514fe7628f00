#pragma once

#include <span>

#include "output/html/plot.h"
#include "output/saved/archive.h"

namespace perftest {

// Returns the plots in page order. Runs of one test from several files appear side by side.
[[nodiscard]] std::vector<Plot> plots_of(std::span<const Archive> archives);

}  // namespace perftest
