#pragma once

#include "commands/cluster/communicator.h"

namespace perftest {

// The whole of `perftest cluster` on one rank. Only rank 0 prints, and all give its exit status.
[[nodiscard]] int cluster_command(Communicator& communicator, int argc,
                                  const char* const* argv) noexcept;

}  // namespace perftest
