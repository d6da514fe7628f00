#pragma once

#include <string>
#include <thread>

#include "packet/headers.h"

namespace perftest {

// Tells the switches where a side is that only receives. They would otherwise flood its stream to
// every port. RFC 2544 has learning frames for the same reason.
[[nodiscard]] std::jthread announce_mac(const std::string& interface, const Headers& own);

}  // namespace perftest
