#pragma once

#include <string>
#include <vector>

#include "options/options.h"
#include "packet/headers.h"
#include "workload/capabilities.h"

namespace perftest {

// Builds the headers that a side sends. --loopback invents the addresses that were not given.
// Throws for addresses that cannot go together, and records adjustments in `changes`.
[[nodiscard]] Headers plan_headers(const Options& options, Side side,
                                   const Capabilities& capabilities,
                                   std::vector<std::string>& changes);

// A background stream has the measured one's headers, with the next ports and its own class.
[[nodiscard]] Headers headers_of_background(const Options& options, const RawPlan& measured);

}  // namespace perftest
