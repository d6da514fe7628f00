#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>

#include "host/sysfs.h"
#include "memory/gpu/amdgpu.h"
#include "memory/gpu/rocm_api.h"
#include "memory/gpu/runtime.h"

namespace perftest {
namespace rocm {
namespace {

void check(const Api& api, Result result, const char* what) {
  if (result != 0) throw Error(what, api.error_name(result));
}

class RocmBuffer final : public GpuBuffer {
 public:
  RocmBuffer(const Api& api, const GpuFacts& gpu, std::size_t bytes)
      : GpuBuffer(bytes),
        api_(&api),
        device_(static_cast<int>(gpu.index)),
        folder_("/sys/bus/pci/devices/" + gpu.pci_address) {
    enter();
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(api, api.room(&free_bytes, &total_bytes), "cannot ask the GPU for its free memory");
    const std::size_t asked = padded_for_gpu(bytes);
    const Result result = asked > free_bytes ? out_of_memory : api.allocate(&allocation_, asked);
    if (result == out_of_memory) refuse_gpu_size(gpu, asked, free_bytes);
    check(api, result, "cannot allocate GPU memory");
    data_ = pointer_to(round_up(address_of(allocation_), gpu_page_bytes));
  }
  ~RocmBuffer() override { api_->free(allocation_); }

  [[nodiscard]] Residence residence() const override { return Residence::gpu; }

  void copy_in(std::uint64_t address, std::span<const std::byte> bytes) const override {
    enter();
    check(*api_, api_->copy_in(pointer_to(address), bytes.data(), bytes.size()),
          "cannot copy to the GPU");
    check(*api_, api_->finish(), "cannot copy to the GPU");
  }

  void copy_out(std::uint64_t address, std::span<std::byte> bytes) const override {
    enter();
    check(*api_, api_->copy_out(bytes.data(), pointer_to(address), bytes.size()),
          "cannot copy from the GPU");
  }

  [[nodiscard]] DmaBuf export_dma_buf() const override {
    if (api_->export_range == nullptr) throw Error("this ROCm is too old to export one");
    utsname system{};
    uname(&system);
    amdgpu::require_peer_to_peer_kernel(system.release);
    const auto before = amdgpu::memory_use(folder_);
    int descriptor = -1;
    std::uint64_t offset = 0;
    if (const Result status =
            api_->export_range(data_, round_up(bytes_, gpu_page_bytes), &descriptor, &offset);
        status != 0)
      throw Error("the amdgpu driver did not export one",
                  fmt::format("HSA's status {:#x}", status));
    // Even a peer-to-peer kernel moves the buffer if the importer pins it or has no PCIe path to
    // it.
    return {Descriptor(descriptor), offset, [this, before] {
              const auto after = amdgpu::memory_use(folder_);
              if (before && after && amdgpu::has_moved_to_host(*before, *after, bytes_))
                throw Error("amdgpu moved the buffer to host memory for this adapter");
            }};
  }

 private:
  // HIP's current device is per thread.
  void enter() const { check(*api_, api_->enter(device_), "cannot open the GPU"); }

  const Api* api_;
  int device_;
  std::string folder_;
  void* allocation_ = nullptr;
};

class Runtime final : public GpuRuntime {
 public:
  Runtime() {
    const Result result = api_.count(&count_);
    if (result == no_device || (result == 0 && count_ == 0))
      throw Error("ROCm finds no GPU",
                  exists("/dev/kfd") ? "" : "there is no /dev/kfd, which the amdgpu driver makes",
                  "check rocminfo, HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES");
    if (result != 0) throw Error("ROCm does not start", api_.error_name(result), "check rocminfo");
  }

  [[nodiscard]] std::vector<GpuFacts> gpus() const override {
    std::vector<GpuFacts> all;
    for (int index = 0; index < count_; ++index) {
      std::array<char, 256> name{};
      std::array<char, 32> address{};
      api_.name(name.data(), name.size() - 1, index);
      api_.pci_address(address.data(), address.size() - 1, index);
      all.push_back(describe_gpu(index, name.data(), address.data()));
    }
    return all;
  }

  [[nodiscard]] std::unique_ptr<GpuBuffer> allocate(const GpuFacts& gpu,
                                                    std::size_t bytes) const override {
    return std::make_unique<RocmBuffer>(api_, gpu, bytes);
  }

  [[nodiscard]] PeerMemory peer_memory() const override {
    constexpr std::array signs{"/sys/kernel/mm/memory_peers/amdkfd",
                               "/sys/kernel/memory_peers/amdkfd", "/sys/memory_peers/amdkfd"};
    return {"amdgpu's peer-memory client", std::ranges::any_of(signs, exists)};
  }

 private:
  // ROCm's own packages leave their folder off the loader's path.
  Api api_{.library = {{"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6",
                        "libamdhip64.so.5", "/opt/rocm/lib/libamdhip64.so"},
                       "install ROCm's HIP runtime, or add its folder to LD_LIBRARY_PATH"}};
  int count_ = 0;
};

}  // namespace
}  // namespace rocm

std::unique_ptr<GpuRuntime> open_rocm() { return std::make_unique<rocm::Runtime>(); }

}  // namespace perftest
