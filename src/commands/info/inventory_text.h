#pragma once

#include <string>

#include "backend/verbs/setup/inventory.h"

namespace perftest {

// What `perftest info` prints. `fabric` is libfabric's part, in the same format.
[[nodiscard]] std::string inventory_table(const Inventory& inventory, const std::string& fabric);
[[nodiscard]] std::string inventory_json(const Inventory& inventory, const std::string& fabric);

}  // namespace perftest
