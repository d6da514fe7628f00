#pragma once

#include <string>

#include "parameters/test.h"

namespace perftest {

// The perftest release whose options, output and protocol we follow.
inline constexpr std::string_view compatible_version = "6.29";

[[nodiscard]] std::string help_text(Test test);
[[nodiscard]] std::string version_text();

}  // namespace perftest
