#pragma once

#include "options/subcommands.h"

namespace perftest {

// Runs `perftest report`, and gives its exit status.
[[nodiscard]] int report_files(const Invocation& invocation);

}  // namespace perftest
