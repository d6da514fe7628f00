#pragma once

#include <string>

#include "workload/plan.h"

namespace perftest {

// The JSON object that --dry-run prints, and that a result holds as its "plan".
[[nodiscard]] std::string describe_settings(const Plan& plan);

}  // namespace perftest
