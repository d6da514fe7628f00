#pragma once

#include <string>
#include <vector>

#include "options/options.h"

namespace perftest {

// Checks each option by itself. `make_plan` checks the rules between options.
[[nodiscard]] Options parse_command_line(Test test, const std::vector<std::string>& arguments);

}  // namespace perftest
