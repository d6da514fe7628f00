#pragma once

#include <string>
#include <vector>

#include "host/conditions.h"

namespace perftest {

// A port's folders in sysfs. `device` and `port` may be empty, or may not exist.
struct PortFolders {
  std::string device;  // This is the folder of an RDMA device or of an interface.
  std::string port;
  std::string system = "/sys/devices/system";
};

struct CpuPlace {
  unsigned cpu = 0;
  unsigned node = 0;
};

[[nodiscard]] CpuPlace current_cpu();

// Reads the conditions of the link, the PCIe link and the NUMA node.
[[nodiscard]] Conditions read_port_conditions(const PortFolders& folders);
// Reads the port's conditions, and those that depend on where the traffic runs.
[[nodiscard]] Conditions read_conditions(const PortFolders& folders, CpuPlace traffic);

// True if the device is below the root port of a Haswell or Broadwell Xeon.
[[nodiscard]] bool is_slow_with_relaxed_ordering(const std::string& device_folder);

// Reads the port's counters that indicate a problem.
[[nodiscard]] Counters read_error_counters(const std::string& port_folder);

[[nodiscard]] bool exists(const char* path);

// Returns the sorted names, or an empty list if the folder cannot be read.
[[nodiscard]] std::vector<std::string> names_in(const std::string& folder);

}  // namespace perftest
