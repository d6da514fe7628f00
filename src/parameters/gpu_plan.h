#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace perftest {

enum class GpuKind : std::uint8_t { cuda, rocm, opencl };
inline constexpr auto gpu_kind_names = std::to_array<std::string_view>({"CUDA", "ROCm", "OpenCL"});

// With perftest's numbers.
enum class CudaMemory : std::uint8_t { device = 0, managed = 1, host = 4 };

// In the runtime's numbering. With none, the nearest to the adapter.
struct GpuChoice {
  std::optional<std::uint32_t> index;
};

// The part of a `Options` that puts the buffer on a GPU.
struct GpuOptions {
  std::optional<GpuChoice> cuda;
  std::optional<std::string> cuda_address;
  std::optional<CudaMemory> cuda_memory;
  bool cuda_dma_buf = false;
  bool pcie_mapping = false;
  bool data_direct = false;
  std::optional<GpuChoice> rocm;
  bool rocm_dma_buf = false;
  std::optional<std::uint32_t> opencl;
  std::optional<std::uint32_t> opencl_platform;

  [[nodiscard]] bool uses_cuda() const { return cuda || cuda_address; }
  [[nodiscard]] bool uses_gpu() const { return uses_cuda() || rocm || opencl; }
};

struct GpuPlan {
  GpuKind kind = GpuKind::cuda;
  std::optional<std::uint32_t> index;
  std::optional<std::string> pci_address;  // with neither, the nearest
  std::uint32_t platform = 0;
  CudaMemory memory = CudaMemory::device;
  bool needs_dma_buf = false;
  bool pcie_mapping = false;
  bool data_direct = false;

  [[nodiscard]] bool is_device_memory() const {
    return kind != GpuKind::opencl && memory == CudaMemory::device;
  }
};

// How a device reaches a GPU buffer.
enum class Registration : std::uint8_t {
  peer_memory,
  dma_buf,
  data_direct,
  shared_virtual,
  host,
  copied
};
inline constexpr auto registration_names = std::to_array<std::string_view>(
    {"peer-memory", "dma-buf", "data-direct", "shared-virtual", "host", "copied"});
[[nodiscard]] constexpr bool is_gpudirect(Registration way) {
  return way <= Registration::data_direct;
}

struct Options;

[[nodiscard]] std::optional<GpuPlan> plan_gpu(const GpuOptions& options);
// What no GPU could do.
void refuse_impossible_gpu(const Options& options);

}  // namespace perftest
