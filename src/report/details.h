#pragma once

#include <string>

#include "report/record.h"

namespace perftest {

// What --details adds after the table. Scripts that scrape the table look for "BW", hyphens and
// the words of failure, so it has none of them.
[[nodiscard]] std::string details_text(const Record& record);

}  // namespace perftest
