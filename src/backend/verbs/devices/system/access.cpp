#include "backend/verbs/devices/system/access.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "host/sysfs.h"
#include "util/descriptor.h"
#include "util/text.h"

namespace perftest {

std::vector<std::string> kernel_device_names(const std::string& root) {
  return names_in(root + "/sys/class/infiniband");
}

Error why_hidden(const std::string& device, const std::string& root) {
  const std::string what = "cannot use " + device;
  const std::string nodes = root + "/sys/class/infiniband_verbs/";
  for (const std::string& node : names_in(nodes)) {
    if (first_line_of(nodes + node + "/ibdev") != device) continue;
    const std::string path = fmt::format("{}/dev/infiniband/{}", root, node);
    if (access(path.c_str(), F_OK) != 0)
      return system_failure(fmt::format("{}, through {}", what, path), errno,
                            "in a container, pass in /dev/infiniband, or that node and rdma_cm");
    return Error(what, "libibverbs has no provider for it",
                 "install ibverbs-providers, or the vendor's provider");
  }
  return Error(what, "the kernel offers no verbs for it to programs", "load the module ib_uverbs");
}

std::optional<Error> why_forbidden(const std::string& device, const std::string& node,
                                   const std::string& root) {
  const std::string path = fmt::format("{}/dev/infiniband/{}", root, node);
  const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  const int code = errno;
  if (file || (code != EACCES && code != EPERM)) return std::nullopt;
  return Error("cannot open " + device, "this user has no permission on " + path,
               code == EACCES ? "give it read and write access, as rdma-core's udev rules do"
                              : "allow that device in the container or the service's unit");
}

}  // namespace perftest
