#pragma once

#include <sys/types.h>

#include <boost/core/noncopyable.hpp>
#include <functional>
#include <string>

#include "backend/fabric/open_fabric.h"
#include "util/descriptor.h"

namespace perftest {

// Asks libfabric for its providers in a child process, beside the caller's own work. Every provider
// probes its hardware, and one that crashes or hangs must not take `perftest info` with it.
class FabricInquiry : boost::noncopyable {
 public:
  using Render = std::function<std::string(const FabricInventory&)>;

  explicit FabricInquiry(Render render);
  ~FabricInquiry();

  // Waits for the rendered inventory. Call it once.
  [[nodiscard]] std::string text();

 private:
  Render render_;
  Descriptor answer_;
  pid_t child_ = 0;
};

}  // namespace perftest
