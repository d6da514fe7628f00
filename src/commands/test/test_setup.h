#pragma once

#include <optional>

#include "commands/test/printer.h"

namespace perftest {

struct Ending {
  std::optional<Error> reason;
  std::optional<int> signal;
};

// Opens the device, connects to the peer and runs the test. `plan` comes from this side's command
// line alone.
[[nodiscard]] Ending connect_and_run(const Options& options, const Plan& plan, Printer& printer);

}  // namespace perftest
