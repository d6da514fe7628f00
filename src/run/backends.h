#pragma once

#include <memory>
#include <optional>

#include "backend/backend.h"
#include "options/options.h"

namespace perftest {

// Opens the devices that the options name, through the back end that has them.
[[nodiscard]] std::unique_ptr<Backend> open_backend(const Options& options,
                                                    std::optional<CmRoute> route);

}  // namespace perftest
