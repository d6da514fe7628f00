#pragma once

#include <optional>
#include <string>

#include "measure/result.h"
#include "parameters/plan.h"

namespace perftest {

// For a row that does not meet it: the figure, and the limit.
[[nodiscard]] std::optional<std::string> miss_of(const Requirement& requirement, const Row& row,
                                                 const Plan& plan);

}  // namespace perftest
