#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// Formats the result's rows as CSV, without the histograms. Each row is followed by its flows.
[[nodiscard]] std::string document_csv(const RunResult& record);

}  // namespace perftest
