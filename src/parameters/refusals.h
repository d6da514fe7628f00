#pragma once

#include <vector>

#include "parameters/options.h"

namespace perftest {

// Throws for options that no device could run, in this tool or together.
void refuse_contradictions(const Options& options);

// A note on each that perftest lets pass in a tool that has no use for it.
[[nodiscard]] std::vector<std::string> ignored_options(const Options& options);

void refuse_if(bool condition, const char* what, const char* fix = "");

}  // namespace perftest
