#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/record.h"

namespace perftest {

// For --details: a line for each flow, the worst first.
[[nodiscard]] std::string flow_table(const Row& row, const Plan& plan);

}  // namespace perftest
