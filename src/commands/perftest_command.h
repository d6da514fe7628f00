#pragma once

namespace perftest {

// The whole of `perftest`. Returns the exit status.
[[nodiscard]] int perftest_command(int argc, const char* const* argv) noexcept;

}  // namespace perftest
