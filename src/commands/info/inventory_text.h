#pragma once

#include <string>

#include "backend/verbs/setup/inventory.h"

namespace perftest {

// What `perftest info` prints.
[[nodiscard]] std::string inventory_table(const Inventory& inventory);
[[nodiscard]] std::string inventory_json(const Inventory& inventory);

}  // namespace perftest
