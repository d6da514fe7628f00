#pragma once

#include <functional>
#include <string>
#include <vector>

namespace perftest {

// What every `main` does around its work, which is given the arguments and gives the exit status.
[[nodiscard]] int run_program(
    const std::string& name, int argc, const char* const* argv,
    const std::function<int(const std::vector<std::string>&)>& work) noexcept;

}  // namespace perftest
