#pragma once

#include <memory>

#include "backend/verbs/devices/device.h"
#include "workload/stream_plan.h"

namespace perftest {

// Registers memory with PCIe processing hints. It must outlive its regions. Only a build with
// HAVE_HINTS accepts the options that request hints.
class HintedRegistrar {
 public:
  HintedRegistrar(const Device& device, const ProcessingHints& hints);

  // Returns null with errno set on failure.
  [[nodiscard]] ibv_mr* register_memory(ibv_pd* pd, Memory memory, unsigned access) const;

 private:
  std::shared_ptr<void> handle_;
};

}  // namespace perftest
