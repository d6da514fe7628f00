#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// What --details adds after the table. Scripts that scrape the table look for "BW", hyphens and
// the words of failure, so it has none of them.
[[nodiscard]] std::string details_text(const RunResult& record);

}  // namespace perftest
