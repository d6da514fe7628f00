#pragma once

#include <string>

#include "backend/backend.h"
#include "backend/fabric/library.h"

namespace perftest {

// Finds the provider and the domain that a device's name gives, with their limits under `caps`.
// If there is none, the error lists those that there are.
[[nodiscard]] PortInfo find_fabric_port(const std::string& device, std::uint64_t caps);

// The folder of the entry's adapter, or an empty string if it has none.
[[nodiscard]] std::string sysfs_path_of(const fi_info& info);

}  // namespace perftest
