#pragma once

#include <optional>

#include "commands/test/printer.h"

namespace perftest {

struct Ending {
  std::optional<Error> reason;
  std::optional<int> signal;
};

// Opens the device, finds the peer in whichever way the line says, and runs the test. `plan` is
// that of this side's line alone.
[[nodiscard]] Ending connect_and_run(const Options& options, const Plan& plan, Printer& printer);

}  // namespace perftest
