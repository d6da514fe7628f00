#include "backend/verbs/devices/open.h"

#include <algorithm>

#include "backend/verbs/devices/packet/packet_device.h"
#include "backend/verbs/devices/shm/soft_device.h"
#include "backend/verbs/devices/system/access.h"
#include "backend/verbs/devices/system/system_device.h"
#include "util/error.h"
#include "util/text.h"
#include "workload/defaults.h"
#include "workload/raw_plan.h"

namespace perftest {

std::unique_ptr<Device> open_device(const std::optional<std::string>& name) {
  if (name == defaults::soft_device) return open_soft_device();

  std::vector<std::string> names = system_device_names();
  for (const std::string& known : kernel_device_names())
    if (name ? known == *name && std::ranges::count(names, known) == 0 : names.empty())
      throw why_hidden(known);
  if (!name && names.empty())
    throw Error("there is no RDMA device on this machine", {},
                "try -d soft0 on one machine; between two, use Soft-RoCE ('rdma link add') or "
                "libfabric (-d ofi:PROVIDER)");
  if (!name) return open_system_device(names.front());
  if (std::ranges::find(names, *name) != names.end()) return open_system_device(*name);

  if (find_interface(interface_in(*name)))
    throw Error(*name + " is a network interface", "only the raw Ethernet tools can use one",
                "name an RDMA device, or add Soft-RoCE to it with 'rdma link add'");
  names.push_back(std::string(defaults::soft_device) + " (built in)");
  throw Error("there is no device '" + printable(*name) + "'", {},
              "this machine has " + join(names, ", ") + "; for libfabric, use -d ofi:PROVIDER");
}

std::unique_ptr<Device> open_raw_device(const std::optional<std::string>& name) {
  std::vector<std::string> names = system_device_names();
  if (!name && !names.empty()) return open_system_device(names.front());
  if (name && std::ranges::find(names, *name) != names.end()) return open_system_device(*name);

  for (const Interface& interface : list_interfaces()) {
    if (name && interface.name == interface_in(*name))
      return open_packet_device(
          interface, interface.name == name ? DeviceKind::af_packet : DeviceKind::af_xdp);
    if (interface.carries_ethernet) names.push_back(printable(interface.name));
  }
  throw Error(name ? "there is no device or interface '" + printable(*name) + "'"
                   : "there is no RDMA device on this machine",
              {}, "-d may be " + join(names, ", ") + ", or soft0 with --loopback");
}

}  // namespace perftest
