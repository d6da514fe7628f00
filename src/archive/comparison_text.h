#pragma once

#include <string>

#include "analysis/regressions.h"

namespace perftest {

inline constexpr std::string_view perftest_caveat =
    "Some figures are from perftest's tables or JSON. Its t_max, t_stdev, percentiles and peak are "
    "made "
    "otherwise than ours, so they cannot be compared. With -b, or on UC and UD, its bandwidth may "
    "read "
    "high, and under -C its times are cycles.";

[[nodiscard]] std::string comparison_text(const Comparison& comparison, double threshold);
[[nodiscard]] std::string comparison_json(const Comparison& comparison, double threshold);
[[nodiscard]] std::string comparison_csv(const Comparison& comparison);

}  // namespace perftest
