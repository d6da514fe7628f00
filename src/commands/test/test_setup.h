#pragma once

#include <functional>
#include <optional>

#include "commands/test/printer.h"

namespace perftest {

struct Ending {
  std::optional<Error> reason;
  std::optional<int> signal;
};

// Opens the device, connects to the peer and runs the test. `plan` comes from this side's command
// line alone. `conclude` reports the ending and gives the exit status, which is returned. If a
// library is stuck, another thread calls it and exits.
[[nodiscard]] int connect_and_run(const Options& options, const Plan& plan, Printer& printer,
                                  const std::function<int(const Ending&)>& conclude);

}  // namespace perftest
