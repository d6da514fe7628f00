// This file takes the place of the others in a build without libfabric's headers.

#include "backend/fabric/open_fabric.h"

namespace perftest {
namespace {

[[noreturn]] void refuse_fabric() {
  throw Error("this build has no libfabric back end", {},
              "install libfabric-dev (Debian, Ubuntu) or libfabric-devel (Fedora, RHEL), and build "
              "again");
}

}  // namespace

std::unique_ptr<Backend> open_fabric(const DeviceSelector& selector) {
  if (FabricName::in(selector.names.front().value_or(""))) refuse_fabric();
  return nullptr;
}

FabricInventory take_fabric_inventory() { refuse_fabric(); }

}  // namespace perftest
