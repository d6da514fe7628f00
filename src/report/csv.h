#pragma once

#include <string>

#include "report/record.h"

namespace perftest {

// The result document's rows, without the histograms. Each is followed by its flows.
[[nodiscard]] std::string document_csv(const Record& record);

}  // namespace perftest
