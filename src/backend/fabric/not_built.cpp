// This file takes the place of the others in a build without libfabric's headers.

#include "backend/fabric/open_fabric.h"

namespace perftest {

constexpr const char* no_back_end = "this build has no libfabric back end";

std::unique_ptr<Backend> open_fabric(const DeviceSelector& selector) {
  if (!FabricName::in(selector.names.front().value_or(""))) return nullptr;
  throw Error(no_back_end, {},
              "install libfabric-dev (Debian, Ubuntu) or libfabric-devel (Fedora, RHEL), and build "
              "again");
}

FabricInventory take_fabric_inventory() { return {.absence = no_back_end}; }

}  // namespace perftest
