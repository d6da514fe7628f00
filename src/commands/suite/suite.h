#pragma once

#include "options/subcommands.h"

namespace perftest {

// Runs `perftest suite`, and returns its exit status.
[[nodiscard]] int run_suite(const Invocation& invocation);

}  // namespace perftest
