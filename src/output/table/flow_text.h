#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// For --details: a line for each flow, the worst first.
[[nodiscard]] std::string flow_table(const Measurement& row, const Plan& plan);
// Says how the flows fell on each side's receive queues and CPUs, if there are several flows.
[[nodiscard]] std::string spread_lines(const Measurement& row);

}  // namespace perftest
