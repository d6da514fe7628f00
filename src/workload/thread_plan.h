#pragma once

#include <cstdint>

#include "workload/stream_plan.h"

namespace perftest {

// One thread's contiguous range of the items that are divided among the threads.
struct Share {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

[[nodiscard]] Share share_of(std::uint32_t total, std::uint32_t thread, std::uint32_t threads);

[[nodiscard]] Share qps_of_thread(const Workload& workload, std::uint32_t thread);

// The plan of one thread as if it ran alone, with its own queue pairs, flows and part of the load.
[[nodiscard]] StreamPlan plan_for_thread(const StreamPlan& whole, std::uint32_t thread);

}  // namespace perftest
