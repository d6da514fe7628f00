#pragma once

#include <cstdint>
#include <string_view>

#include "parameters/plan.h"

namespace perftest {

// The queues' part of `make_plan`. It reads the plan's workload and role, and adds to its changes.
[[nodiscard]] Queues plan_queues(const Options& options, const Capabilities& capabilities,
                                 const Offer& agreed, Plan& plan);

// A list is posted whole, so the counts must be multiples of it.
void refuse_broken_lists(const Workload& workload, std::uint32_t list, std::string_view option);

}  // namespace perftest
