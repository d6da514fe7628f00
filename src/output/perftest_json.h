#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// What --out_json writes. Its readers go by lines, and expect the precision of the table.
[[nodiscard]] std::string perftest_json(const Plan& plan, const Setup& setup,
                                        const Measurement& row);

[[nodiscard]] std::string perftest_json_without_figures(const std::optional<std::string>& error);

}  // namespace perftest
