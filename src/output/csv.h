#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// The result document's rows, without the histograms. Each is followed by its flows.
[[nodiscard]] std::string document_csv(const RunResult& record);

}  // namespace perftest
