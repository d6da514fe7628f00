#pragma once

#include "options/subcommands.h"

namespace perftest {

// Runs `perftest compare`, and gives its exit status.
[[nodiscard]] int compare_files(const Invocation& invocation);

}  // namespace perftest
