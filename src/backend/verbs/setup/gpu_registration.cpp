#include "backend/verbs/setup/gpu_registration.h"

#include <fmt/format.h>

#include <system_error>
#include <vector>

#include "host/data_direct.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

class GpuRegistrar {
 public:
  GpuRegistrar(Device& device, ibv_pd* pd, const GpuBuffer& buffer, unsigned access)
      : device_(&device), pd_(pd), buffer_(&buffer), access_(access) {}

  // Each registration method throws an error that names what is missing.
  [[nodiscard]] GpuMr by_address(Registration way) const {
    ibv_mr* const mr = device_->register_memory(pd_, buffer_->memory(), access_);
    if (const int code = errno; mr == nullptr) throw Error(std::system_category().message(code));
    return {{mr, Release{device_}}, way};
  }

  [[nodiscard]] GpuMr by_peer_memory(GpuRuntime::PeerMemory client) const {
    try {
      // A software device can pin only what the CPU can reach.
      return by_address(device_->identity().kind == DeviceKind::adapter
                            ? Registration::peer_memory
                            : Registration::shared_virtual);
    } catch (const Error& problem) {
      if (!client.is_loaded) throw Error(fmt::format("{} is not loaded", client.name));
      throw Error(fmt::format("{} is loaded, and the kernel said", client.name), problem.what());
    }
  }

  // The region holds the dma-buf, so its descriptor may close.
  [[nodiscard]] GpuMr by_dma_buf(bool data_direct) const {
    const DmaBuf exported = buffer_->export_dma_buf();
    const Memory memory = buffer_->memory();
    const auto access = static_cast<int>(access_);
    ibv_mr* const mr =
        data_direct
            ? data_direct_call()(pd_, exported.offset, memory.bytes, address_of(memory.data),
                                 exported.file.get(), access, data_direct_access)
            : ibv_reg_dmabuf_mr(pd_, exported.offset, memory.bytes, address_of(memory.data),
                                exported.file.get(), access);
    const int code = errno;
    if (mr != nullptr) {
      GpuMr made{{mr, Release{device_}},
                 data_direct ? Registration::data_direct : Registration::dma_buf};
      exported.confirm_residence();
      return made;
    }
    // mlx5 returns EINVAL when no Data Direct function is bound to the adapter.
    if (data_direct && code == EINVAL)
      throw system_failure("the kernel refused it, as it does where the adapter has no Data Direct",
                           code);
    if (code != EOPNOTSUPP && code != EPROTONOSUPPORT)
      throw system_failure("the GPU exported a dma-buf, but the kernel could not register it",
                           code);
    throw Error(data_direct ? "the adapter or its driver has no Data Direct"
                            : "the adapter's driver takes none, or the kernel is older than 5.12");
  }

 private:
  Device* device_;
  ibv_pd* pd_;
  const GpuBuffer* buffer_;
  unsigned access_;
};

// A peer-memory client may be loaded without being detectable, so that method is always tried.
GpuMr register_gpu_pages(const GpuRegistrar& registrar, const GpuRuntime& runtime,
                         const GpuPlan& plan) {
  const GpuRuntime::PeerMemory client = runtime.peer_memory();
  std::vector<std::string> failures;
  for (const bool by_dma_buf : {!client.is_loaded, client.is_loaded}) {
    try {
      if (by_dma_buf) return registrar.by_dma_buf(plan.data_direct);
      if (!plan.needs_dma_buf) return registrar.by_peer_memory(client);
    } catch (const Error& problem) {
      failures.push_back(
          fmt::format("through {}, {}", by_dma_buf ? "dma-buf" : "peer memory", problem.what()));
    }
  }
  throw Error(join(failures, "; "), {},
              plan.needs_dma_buf || client.is_loaded
                  ? "the kernel's log may say more"
                  : fmt::format("load {}, or provide what dma-buf lacks", client.name));
}

}  // namespace

GpuMr register_gpu_buffer(Device& device, ibv_pd* pd, const GpuRuntime& runtime,
                          const GpuBuffer& buffer, const GpuPlan& plan, unsigned access) {
  const GpuRegistrar registrar(device, pd, buffer, access);
  const Residence residence = buffer.residence();
  try {
    if (plan.needs_dma_buf && device.verbs() == nullptr)
      throw Error("it copies through the runtime, and takes no dma-buf", {},
                  "leave out the option for dma-buf");
    if (plan.needs_dma_buf && residence != Residence::gpu)
      throw Error("an integrated GPU has no memory of its own to export");
    if (residence == Residence::host) return registrar.by_address(Registration::host);
    if (device.verbs() == nullptr) return registrar.by_address(Registration::copied);
    if (residence == Residence::unreachable)
      throw Error(
          "the OpenCL device shares only coarse-grained buffers, which no adapter can reach");
    if (residence == Residence::either) return registrar.by_address(Registration::shared_virtual);
    return register_gpu_pages(registrar, runtime, plan);
  } catch (const Error& problem) {
    const std::string fix =
        residence == Residence::host && !plan.needs_dma_buf ? "check 'ulimit -l'" : problem.fix();
    const bool may_page = residence == Residence::either && (access & IBV_ACCESS_ON_DEMAND) == 0;
    throw Error(
        fmt::format("cannot register {} of {} memory on {}", show_bytes(buffer.memory().bytes),
                    name_in(gpu_kind_names, plan.kind), device.identity().name),
        problem.what(), may_page ? "try --odp, and check 'ulimit -l'" : fix);
  }
}

}  // namespace perftest
