#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace perftest {

[[nodiscard]] std::unique_ptr<Backend> open_fabric(const DeviceSelector& selector);

// One domain of one provider, with each type of endpoint that it has.
struct FabricDomain {
  std::string provider;
  std::string name;
  std::vector<EndpointCapabilities> endpoints;
};

struct FabricInventory {
  std::string version;
  std::vector<FabricDomain> domains;
  std::optional<std::string> absence;  // This says why libfabric cannot be used at all.
};

[[nodiscard]] FabricInventory take_fabric_inventory();

}  // namespace perftest
