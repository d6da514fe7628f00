#pragma once

#include <memory>
#include <optional>

#include "host/pci_tree.h"
#include "memory/gpu/runtime.h"

namespace perftest {

// The GPU for one adapter.
struct Gpu {
  std::shared_ptr<const GpuRuntime> runtime;
  GpuFacts facts;
  std::optional<PciPath> path;
  std::uint32_t nearest_index = 0;
  std::optional<PciPath> nearest_path;
};

// `folder` is the adapter's folder in sysfs, or empty. If the requested GPU is absent, this throws
// an error that lists those present.
[[nodiscard]] Gpu choose_gpu(std::shared_ptr<const GpuRuntime> runtime, const GpuPlan& plan,
                             const PciTree& tree, const std::string& folder);

}  // namespace perftest
