#include "run/backends.h"

#include <array>
#include <stdexcept>
#include <utility>

#include "backend/fabric/open_fabric.h"
#include "backend/frames/open_frames.h"
#include "backend/verbs/data_path/open_verbs.h"
#include "options/make_plan.h"
#include "util/text.h"
#include "workload/defaults.h"

namespace perftest {

namespace {

// The first back end that accepts the test and the device is used.
constexpr auto backends = std::to_array<OpenBackend>({open_frames, open_fabric, open_verbs});

DeviceSelector selector_for(const Options& options, std::optional<CmRoute> route) {
  DeviceSelector selector{.test = options.test,
                          .port = options.dual_port ? defaults::device_port : options.device_port,
                          .gid_index = options.gid_index,
                          .gid_name = options.gid_name,
                          .prefers_ipv6 = options.prefers_ipv6_gid,
                          .route = std::move(route)};
  if (options.device)
    for (std::string& name : split(*options.device, ','))
      selector.names.emplace_back(std::move(name));
  else
    selector.names.emplace_back();
  const auto gpu = gpu_asked_for(options);
  selector.has_device_memory = gpu && gpu->memory != CudaMemory::host;
  selector.has_immediate = options.has_immediate();
  if (options.link) selector.is_ethernet = options.link == Link::ethernet;
  if (options.source_address && !options.test.raw)
    selector.source = look_up(*options.source_address, options.ipv6_control).front();
  return selector;
}

}  // namespace

std::unique_ptr<Backend> open_backend(const Options& options, std::optional<CmRoute> route) {
  const DeviceSelector selector = selector_for(options, std::move(route));
  for (const OpenBackend open : backends)
    if (auto backend = open(selector)) return backend;
  throw std::logic_error("no back end runs " + options.test.tool());
}

}  // namespace perftest
