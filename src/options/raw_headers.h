#pragma once

#include <string>
#include <vector>

#include "options/options.h"
#include "packet/headers.h"
#include "workload/capabilities.h"

namespace perftest {

// The headers that a side sends, from either spelling of the addresses. --loopback invents what is
// not typed. Throws for addresses that cannot go together, and adds to `changes`.
[[nodiscard]] Headers plan_headers(const Options& options, Side side,
                                   const Capabilities& capabilities,
                                   std::vector<std::string>& changes);

}  // namespace perftest
