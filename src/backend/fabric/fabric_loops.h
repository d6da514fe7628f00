#pragma once

#include <memory>

#include "backend/fabric/endpoint_set.h"
#include "engine/loop_source.h"

namespace perftest {

// Makes the engine's loops on these endpoints, and keeps the provider going between them.
class FabricLoops : public LoopSource {
 public:
  // Call this once the endpoints are connected. From then on only the loops may use them.
  virtual void start() = 0;
};

[[nodiscard]] std::unique_ptr<FabricLoops> make_fabric_loops(EndpointSet& set);

}  // namespace perftest
