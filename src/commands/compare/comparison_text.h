#pragma once

#include <string>

#include "commands/compare/regressions.h"

namespace perftest {

[[nodiscard]] std::string comparison_text(const Comparison& comparison, Thresholds thresholds);
[[nodiscard]] std::string comparison_json(const Comparison& comparison, Thresholds thresholds);
[[nodiscard]] std::string comparison_csv(const Comparison& comparison);

}  // namespace perftest
