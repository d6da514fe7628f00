#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// For --details: a line for each flow, the worst first.
[[nodiscard]] std::string flow_table(const Measurement& row, const Plan& plan);

}  // namespace perftest
