#pragma once

#include <optional>
#include <string>

#include "run/run.h"

// The start of a raw Ethernet test that has a control connection. The route to the peer may decide
// the device, so the two sides settle their addresses before either opens it for the test.
namespace perftest {

// Opens the device that the options name, if any, and returns its interface. It throws if the
// device cannot run the test.
[[nodiscard]] std::optional<std::string> interface_of_device(const Options& options);

// Settles the addresses and calls `open_and_run`. The peer is told of any failure.
void find_path_and_run(const Options& options, const std::optional<std::string>& interface,
                       ControlProtocol& peer, Watchdog& watchdog, Observer& observer);

}  // namespace perftest
