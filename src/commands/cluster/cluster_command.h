#pragma once

#include "commands/cluster/communicator.h"

namespace perftest {

// Runs `perftest cluster` on one rank. Only rank 0 prints, and every rank returns its exit status.
[[nodiscard]] int cluster_command(Communicator& communicator, int argc,
                                  const char* const* argv) noexcept;

}  // namespace perftest
