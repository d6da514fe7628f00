#pragma once

#include <optional>
#include <string>
#include <vector>

#include "util/error.h"

namespace perftest {

// The kernel's RDMA devices, which may be more than libibverbs offers. `root` comes before /sys and
// /dev.
[[nodiscard]] std::vector<std::string> kernel_device_names(const std::string& root = {});

// For one of those that libibverbs leaves out.
[[nodiscard]] Error why_hidden(const std::string& device, const std::string& root = {});

// For a node such as uverbs0. libibverbs loses this errno, and may take seconds over it.
[[nodiscard]] std::optional<Error> why_forbidden(const std::string& device, const std::string& node,
                                                 const std::string& root = {});

}  // namespace perftest
