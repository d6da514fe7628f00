#pragma once

#include "parameters/subcommands.h"

namespace perftest {

// `perftest compare` and `perftest report`. Each gives the exit status.
[[nodiscard]] int compare_files(const Invocation& invocation);
[[nodiscard]] int report_files(const Invocation& invocation);

}  // namespace perftest
