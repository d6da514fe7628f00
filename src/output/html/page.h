#pragma once

#include <span>
#include <string>

#include "output/saved/archive.h"

namespace perftest {

// One HTML file, with no script and nothing to fetch.
[[nodiscard]] std::string report_page(std::span<const Archive> archives);

}  // namespace perftest
