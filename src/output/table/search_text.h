#pragma once

#include <string>

#include "result/measurement.h"
#include "workload/plan.h"

namespace perftest {

// The table of --find-rate. A row must have its search.
[[nodiscard]] std::string search_heading(const Output& output);
[[nodiscard]] std::string search_line(const Measurement& row, const Plan& plan);
[[nodiscard]] std::string trials_text(const Measurement& row, const Output& output);

}  // namespace perftest
