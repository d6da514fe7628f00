#pragma once

#include <string>

#include "analysis/regressions.h"

namespace perftest {

inline constexpr std::string_view perftest_caveat =
    "Some figures are from tables or --out_json. Where perftest printed them, t_max, t_stdev, the "
    "percentiles "
    "and the peak are made otherwise than ours, and cannot be compared. With -b, or on UC and UD, "
    "its "
    "bandwidth may read high, and under -C its times are cycles.";

[[nodiscard]] std::string comparison_text(const Comparison& comparison, Thresholds thresholds);
[[nodiscard]] std::string comparison_json(const Comparison& comparison, Thresholds thresholds);
[[nodiscard]] std::string comparison_csv(const Comparison& comparison);

}  // namespace perftest
