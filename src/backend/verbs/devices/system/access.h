#pragma once

#include <optional>
#include <string>
#include <vector>

#include "util/error.h"

namespace perftest {

// Lists the kernel's RDMA devices, which may be more than libibverbs offers. `root` is prefixed to
// /sys and /dev.
[[nodiscard]] std::vector<std::string> kernel_device_names(const std::string& root = {});

// Explains why libibverbs does not list a device that the kernel has.
[[nodiscard]] Error why_hidden(const std::string& device, const std::string& root = {});

// Explains why a device node such as uverbs0 cannot be opened, if it cannot. libibverbs loses this
// errno, and may take seconds to fail.
[[nodiscard]] std::optional<Error> why_forbidden(const std::string& device, const std::string& node,
                                                 const std::string& root = {});

}  // namespace perftest
