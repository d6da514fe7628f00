#pragma once

#include <functional>
#include <memory>

struct hwloc_topology;

namespace perftest {

struct DestroyTopology {
  void operator()(hwloc_topology* topology) const;
};
using HwlocTopology = std::unique_ptr<hwloc_topology, DestroyTopology>;

// `adjust` is called before it is read.
[[nodiscard]] HwlocTopology load_topology(const std::function<void(hwloc_topology*)>& adjust);

// hwloc loads every plug-in that is installed, with the GPU library that it links. This sets the
// environment, so it must come before any thread.
void keep_gpu_plugins_out();

}  // namespace perftest
