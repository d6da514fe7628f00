#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// Formats the result file of --format json and --save. docs/results.md describes it.
[[nodiscard]] std::string document_json(const RunResult& record);
// What --dry-run prints.
[[nodiscard]] std::string plan_json(const Plan& plan);

[[nodiscard]] std::string json_string(const std::string& text);

}  // namespace perftest
