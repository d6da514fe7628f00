#pragma once

#include <string>

#include "backend/fabric/open_fabric.h"
#include "backend/verbs/setup/inventory.h"

namespace perftest {

// What `perftest info` prints.
[[nodiscard]] std::string inventory_table(const Inventory& inventory,
                                          const FabricInventory& fabric);
[[nodiscard]] std::string inventory_json(const Inventory& inventory, const FabricInventory& fabric);

}  // namespace perftest
