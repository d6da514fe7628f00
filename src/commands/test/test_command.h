#pragma once

#include "workload/test.h"

namespace perftest {

// The whole of a tool. Returns the exit status.
[[nodiscard]] int test_command(Test test, int argc, const char* const* argv) noexcept;

}  // namespace perftest
