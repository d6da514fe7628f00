#pragma once

#include "options/subcommands.h"

namespace perftest {

// Runs `perftest serve`. It returns after SIGINT or SIGTERM, once its tests have ended.
void serve(const Invocation& invocation);

}  // namespace perftest
