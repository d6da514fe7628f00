#pragma once

#include <cstdint>

#include "parameters/plan.h"

namespace perftest {

// The rules of threads, load, verifying and the rest, on one line.
void refuse_impossible_study(const Options& options);

// Those that need the plan, the device or the peer.
void refuse_beyond_study(const Plan& plan, const Capabilities& capabilities);

// For --realtime. `cpus` are all that this process may use.
void refuse_starvation(const Plan& plan, std::uint32_t cpus, bool shares_host);

}  // namespace perftest
