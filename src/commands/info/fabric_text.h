#pragma once

#include <string>

#include "backend/fabric/open_fabric.h"

namespace perftest {

// libfabric's part of `perftest info`. The table ends with an empty line.
[[nodiscard]] std::string fabric_table(const FabricInventory& inventory);
[[nodiscard]] std::string fabric_json(const FabricInventory& inventory);

}  // namespace perftest
