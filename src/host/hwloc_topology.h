#pragma once

#include <functional>
#include <memory>

struct hwloc_topology;

namespace perftest {

struct DestroyTopology {
  void operator()(hwloc_topology* topology) const;
};
using HwlocTopology = std::unique_ptr<hwloc_topology, DestroyTopology>;

// `adjust` can configure the topology before it is loaded.
[[nodiscard]] HwlocTopology load_topology(const std::function<void(hwloc_topology*)>& adjust);

// Stops hwloc from loading its GPU plug-ins and the libraries that they link. It sets environment
// variables, so call it before starting any thread.
void keep_gpu_plugins_out();

}  // namespace perftest
