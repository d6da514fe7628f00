#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/core/noncopyable.hpp>
#include <cstring>

#include "host/sysfs.h"
#include "memory/gpu/cuda_api.h"
#include "memory/gpu/runtime.h"

namespace perftest {
namespace cuda {
namespace {

std::string name_of(const Api& api, Result result) {
  const char* name = nullptr;
  return api.error_name(result, &name) == 0 ? name : fmt::format("CUDA's code {}", result);
}

void check(const Api& api, Result result, const char* what) {
  if (result != 0) throw Error(what, name_of(api, result));
}

// Holds a reference to a GPU's primary context.
class ContextScope : boost::noncopyable {
 public:
  ContextScope(const Api& api, std::uint32_t index) : api_(&api) {
    check(api, api.device(&device_, static_cast<int>(index)), "cannot open the GPU");
    check(api, api.retain(&context_, device_), "cannot make a CUDA context");
  }
  ~ContextScope() { api_->release(device_); }

  // The calling thread's later calls are for this GPU.
  [[nodiscard]] const Api& enter() const noexcept {
    api_->enter(context_);
    return *api_;
  }
  [[nodiscard]] bool has(int attribute) const {
    int value = 0;
    return api_->attribute(&value, attribute, device_) == 0 && value != 0;
  }

 private:
  const Api* api_;
  int device_ = 0;
  Context context_ = nullptr;
};

class CudaBuffer final : public GpuBuffer {
 public:
  CudaBuffer(const Api& library, GpuPlan plan, const GpuFacts& gpu, std::size_t bytes)
      : GpuBuffer(bytes),
        plan_(std::move(plan)),
        gpu_(library, gpu.index),
        is_pinned_(plan_.memory == CudaMemory::device && gpu_.has(is_integrated)) {
    if (plan_.memory == CudaMemory::host) {
      host_ = Mapping::anonymous(bytes);
      data_ = host_.data();
      return;
    }
    const Api& api = gpu_.enter();
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    check(api, api.room(&free_bytes, &total_bytes), "cannot ask the GPU for its free memory");
    // Check the free memory first, because managed memory would be granted and then thrash.
    const std::size_t asked = padded_for_gpu(bytes);
    const Result result = asked > free_bytes ? out_of_memory : take(api, asked);
    if (result == out_of_memory) refuse_gpu_size(gpu, asked, free_bytes);
    check(api, result, "cannot allocate GPU memory");
    data_ = pointer_to(round_up(allocation_, gpu_page_bytes));
  }
  ~CudaBuffer() override {
    if (allocation_ == 0) return;
    const Api& api = gpu_.enter();
    is_pinned_ ? api.free_pinned(pointer_to(allocation_)) : api.free(allocation_);
  }

  [[nodiscard]] Residence residence() const override {
    if (plan_.memory == CudaMemory::host || is_pinned_) return Residence::host;
    return plan_.memory == CudaMemory::managed ? Residence::either : Residence::gpu;
  }

  // From pageable memory, the copy may still be under way when the call returns.
  void copy_in(std::uint64_t address, std::span<const std::byte> bytes) const override {
    if (residence() == Residence::host) {
      std::ranges::copy(bytes, pointer_to(address));
      return;
    }
    const Api& api = gpu_.enter();
    check(api, api.copy_in(address, bytes.data(), bytes.size()), "cannot copy to the GPU");
    check(api, api.finish(), "cannot copy to the GPU");
  }

  void copy_out(std::uint64_t address, std::span<std::byte> bytes) const override {
    if (residence() == Residence::host) {
      std::memcpy(bytes.data(), pointer_to(address), bytes.size());
      return;
    }
    const Api& api = gpu_.enter();
    check(api, api.copy_out(bytes.data(), address, bytes.size()), "cannot copy from the GPU");
  }

  [[nodiscard]] DmaBuf export_dma_buf() const override {
    constexpr int first_with_pcie_mapping = 12080;
    const Api& api = gpu_.enter();
    int version = 0;
    api.driver_version(&version);
    const auto too_old = [&](const char* needed) {
      return Error(fmt::format("the driver is of CUDA {}.{}, and this needs {}", version / 1000,
                               version % 1000 / 10, needed));
    };
    if (api.export_range == nullptr) throw too_old("11.7");
    if (plan_.pcie_mapping && version < first_with_pcie_mapping) throw too_old("12.8");
    if (!gpu_.has(supports_dma_buf))
      throw Error(
          "the GPU cannot export one; that takes a data-centre or workstation GPU, with NVIDIA's "
          "open kernel modules");
    int descriptor = -1;
    check(api,
          api.export_range(&descriptor, address_of(data_), round_up(bytes_, gpu_page_bytes),
                           dma_buf_handle, plan_.pcie_mapping ? map_through_pcie : 0),
          plan_.pcie_mapping ? "the driver did not export one through PCIe"
                             : "the driver did not export one");
    return {Descriptor(descriptor)};
  }

 private:
  Result take(const Api& api, std::size_t bytes) {
    if (plan_.memory == CudaMemory::managed)
      return api.allocate_managed(&allocation_, bytes, attach_globally);
    if (!is_pinned_) return api.allocate(&allocation_, bytes);
    void* pinned = nullptr;
    const Result result = api.allocate_pinned(&pinned, bytes);
    allocation_ = address_of(pinned);
    return result;
  }

  GpuPlan plan_;
  ContextScope gpu_;
  bool is_pinned_;  // An integrated GPU has only the host's memory.
  Mapping host_;
  Address allocation_ = 0;
};

class Runtime final : public GpuRuntime {
 public:
  explicit Runtime(GpuPlan plan) : plan_(std::move(plan)) {
    Result result = api_.init(0);
    if (result == 0) result = api_.count(&count_);
    if (result == no_device || (result == 0 && count_ == 0))
      throw Error("CUDA finds no GPU", {}, "check nvidia-smi, and CUDA_VISIBLE_DEVICES");
    if (result != 0)
      throw Error("CUDA's driver does not start", name_of(api_, result), "check nvidia-smi");
  }

  [[nodiscard]] std::vector<GpuFacts> gpus() const override {
    std::vector<GpuFacts> all;
    for (int index = 0; index < count_; ++index) {
      int device = 0;
      std::array<char, 256> name{};
      std::array<char, 32> address{};
      check(api_, api_.device(&device, index), "cannot list the GPUs");
      api_.name(name.data(), name.size() - 1, device);
      api_.pci_address(address.data(), address.size() - 1, device);
      all.push_back(describe_gpu(index, name.data(), address.data()));
    }
    return all;
  }

  [[nodiscard]] std::unique_ptr<GpuBuffer> allocate(const GpuFacts& gpu,
                                                    std::size_t bytes) const override {
    return std::make_unique<CudaBuffer>(api_, plan_, gpu, bytes);
  }

  [[nodiscard]] PeerMemory peer_memory() const override {
    constexpr std::array signs{"/sys/module/nvidia_peermem", "/sys/module/nv_peer_mem",
                               "/sys/kernel/mm/memory_peers/nv_mem"};
    return {"the module nvidia_peermem", std::ranges::any_of(signs, exists)};
  }

 private:
  GpuPlan plan_;
  Api api_{
      .library = {{"libcuda.so.1"}, "install NVIDIA's driver, or give the container its GPUs"}};
  int count_ = 0;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<GpuRuntime> open_cuda(const GpuPlan& plan) {
  return std::make_unique<cuda::Runtime>(plan);
}

}  // namespace perftest
