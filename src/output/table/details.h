#pragma once

#include <string>

#include "result/run_result.h"

namespace perftest {

// Returns what --details adds after the table. Scripts that scrape the table look for "BW", hyphens
// and failure messages, so this text must contain none of them.
[[nodiscard]] std::string details_text(const RunResult& record);
// The part of the details that follows the table without --details, where no script expects
// upstream's layout.
[[nodiscard]] std::string summary_text(const RunResult& record);

}  // namespace perftest
