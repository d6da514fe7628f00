#include "host/hwloc_topology.h"

#include <hwloc.h>

#include <cerrno>
#include <cstdlib>

#include "util/error.h"

namespace perftest {

void DestroyTopology::operator()(hwloc_topology* topology) const {
  hwloc_topology_destroy(topology);
}

HwlocTopology load_topology(const std::function<void(hwloc_topology*)>& adjust) {
  hwloc_topology_t made = nullptr;
  if (hwloc_topology_init(&made) != 0) throw system_failure("cannot start hwloc", errno);
  HwlocTopology topology(made);
  // These components add nothing that we need: x86 visits every core in turn, pci only adds vendor
  // names to the tree that Linux gives, and the others start GPU runtimes.
  for (const char* component : {"x86", "pci", "opencl", "gl", "cuda", "nvml", "rsmi", "levelzero"})
    hwloc_topology_set_components(made, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  adjust(made);
  if (hwloc_topology_load(made) != 0)
    throw system_failure("cannot read the machine's topology", errno);
  return topology;
}

void keep_gpu_plugins_out() {
  setenv("HWLOC_PLUGINS_BLACKLIST",
         "hwloc_opencl,hwloc_gl,hwloc_cuda,hwloc_nvml,hwloc_rsmi,hwloc_levelzero", 0);
}

}  // namespace perftest
