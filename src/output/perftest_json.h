#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// Formats the file of --out_json. Scripts read it line by line, and expect the table's precision.
[[nodiscard]] std::string perftest_json(const Plan& plan, const Setup& setup,
                                        const Measurement& row);

[[nodiscard]] std::string perftest_json_without_figures(const std::optional<std::string>& error);

}  // namespace perftest
