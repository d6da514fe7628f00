#pragma once

#include <string_view>

#include "workload/requirement.h"

namespace perftest {

// Throws an Error that points at the bad word, and shows an example.
[[nodiscard]] Requirement parse_requirement(std::string_view given);

}  // namespace perftest
