#pragma once

#include <cstdint>
#include <string>

#include "host/socket_address.h"
#include "workload/gid.h"

namespace perftest {

// What rdma_cm found for a control connection: the two addresses, and the port that it uses.
struct CmRoute {
  SocketAddress local;
  SocketAddress peer;
  std::string device;
  std::uint8_t port = 1;
  Gid gid{};
};

}  // namespace perftest
