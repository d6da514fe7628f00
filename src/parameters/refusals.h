#pragma once

#include <vector>

#include "parameters/request.h"

namespace perftest {

// Throws for options that no device could run, in this tool or together.
void refuse_contradictions(const Request& request);

// A note on each that perftest lets pass in a tool that has no use for it.
[[nodiscard]] std::vector<std::string> ignored_options(const Request& request);

void refuse_if(bool condition, const char* what, const char* fix = "");

}  // namespace perftest
