#pragma once

#include "parameters/request.h"

namespace perftest {

// Throws for kinds of memory, or of placement, that cannot go together.
void refuse_impossible_machine(const Request& request);

}  // namespace perftest
