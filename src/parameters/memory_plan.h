#pragma once

#include "parameters/plan.h"

namespace perftest {

// The memory's part of `make_plan`. It reads the plan's workload, role and queues.
[[nodiscard]] MemoryPlan plan_memory(const Options& options, const Plan& plan, const Offer& agreed);

// The same on both sides, since each names the other's slots.
[[nodiscard]] std::vector<SlotRing> plan_rings(const Workload& workload,
                                               std::uint32_t cache_line_bytes);
[[nodiscard]] std::uint64_t buffer_bytes_for(const MemoryPlan& memory, std::uint32_t qps);

}  // namespace perftest
