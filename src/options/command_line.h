#pragma once

#include <string>
#include <vector>

#include "options/options.h"

namespace perftest {

// Checks each option by itself. The rules between options are the plan's.
[[nodiscard]] Options parse_command_line(Test test, const std::vector<std::string>& arguments);

}  // namespace perftest
