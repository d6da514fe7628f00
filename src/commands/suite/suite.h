#pragma once

#include "options/subcommands.h"

namespace perftest {

// It gives the exit status.
[[nodiscard]] int run_suite(const Invocation& invocation);

}  // namespace perftest
