#pragma once

#include <functional>
#include <string>
#include <vector>

namespace perftest {

// Sets up the process for any `main`, calls `work` with the arguments, and returns its exit status.
[[nodiscard]] int run_program(
    const std::string& name, int argc, const char* const* argv,
    const std::function<int(const std::vector<std::string>&)>& work) noexcept;

}  // namespace perftest
