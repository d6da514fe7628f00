#pragma once

#include "options/subcommands.h"

namespace perftest {

// `perftest serve`. It returns at SIGINT or SIGTERM, once its tests have ended.
void serve(const Invocation& invocation);

}  // namespace perftest
