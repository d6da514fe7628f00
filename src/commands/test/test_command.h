#pragma once

#include "workload/test.h"

namespace perftest {

// Runs one tool, such as ib_write_bw, and returns its exit status.
[[nodiscard]] int test_command(Test test, int argc, const char* const* argv) noexcept;

}  // namespace perftest
