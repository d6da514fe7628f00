#pragma once

#include "parameters/request.h"

namespace perftest {

// Throws for options that no device could run, in this tool or together.
void refuse_contradictions(const Request& request);

}  // namespace perftest
