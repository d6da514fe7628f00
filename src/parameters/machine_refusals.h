#pragma once

#include "parameters/options.h"

namespace perftest {

// Throws for kinds of memory, or of placement, that cannot go together.
void refuse_impossible_machine(const Options& options);

}  // namespace perftest
