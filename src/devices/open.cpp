#include "devices/open.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "devices/shm/soft_device.h"
#include "devices/system/system_device.h"

namespace perftest {

std::unique_ptr<Device> open_device(const std::optional<std::string>& name) {
  if (name == soft_device_name) return open_soft_device();

  std::vector<std::string> names = system_device_names();
  if (!name && names.empty())
    throw Error("there is no RDMA device on this machine", {},
                "try -d soft0 on one machine, or Soft-RoCE ('rdma link add') between two");
  if (!name) return open_system_device(names.front());
  if (std::ranges::find(names, *name) != names.end()) return open_system_device(*name);

  names.push_back(std::string(soft_device_name) + " (built in)");
  throw Error("there is no device '" + printable(*name) + "'", {},
              "this machine has " + join(names, ", "));
}

}  // namespace perftest
