#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/fabric/library.h"

namespace perftest {

// `info` describes the endpoints, which belong to `port`.
[[nodiscard]] std::unique_ptr<Connection> open_fabric_connection(Info info, PortInfo port,
                                                                 const StreamPlan& plan,
                                                                 const ConnectionRequest& request);

}  // namespace perftest
