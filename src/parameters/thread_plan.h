#pragma once

#include <cstdint>

#include "parameters/plan.h"

namespace perftest {

// One thread's part of `total` things that are dealt in order.
struct Share {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

[[nodiscard]] Share share_of(std::uint32_t total, std::uint32_t thread, std::uint32_t threads);

// The plan of one thread, as if it ran alone: its queue pairs, flows and part of the load.
[[nodiscard]] Share qps_of_thread(const Workload& workload, std::uint32_t thread);
[[nodiscard]] Plan plan_for_thread(const Plan& whole, std::uint32_t thread);

// The line of the stream that --background runs, on the same path as the probe.
[[nodiscard]] Options background_options(const Options& probe);

}  // namespace perftest
