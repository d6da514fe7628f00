#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "util/names.h"

namespace perftest {

enum class GpuKind : std::uint8_t { cuda, rocm, opencl };
inline constexpr auto gpu_kind_names = name_table<GpuKind>(
    {{GpuKind::cuda, "CUDA"}, {GpuKind::rocm, "ROCm"}, {GpuKind::opencl, "OpenCL"}});

// The numbers are those of upstream perftest.
enum class CudaMemory : std::uint8_t { device = 0, managed = 1, host = 4 };

struct GpuPlan {
  GpuKind kind = GpuKind::cuda;
  std::optional<std::uint32_t> index;
  std::optional<std::string> pci_address;  // With no index or address, the nearest GPU is used.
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
  copied,
  hmem,  // A libfabric provider decides, and does not say.
};
inline constexpr auto registration_names =
    name_table<Registration>({{Registration::peer_memory, "peer-memory"},
                              {Registration::dma_buf, "dma-buf"},
                              {Registration::data_direct, "data-direct"},
                              {Registration::shared_virtual, "shared-virtual"},
                              {Registration::host, "host"},
                              {Registration::copied, "copied"},
                              {Registration::hmem, "FI_HMEM"}});
[[nodiscard]] constexpr bool is_gpudirect(Registration way) {
  return way == Registration::peer_memory || way == Registration::dma_buf ||
         way == Registration::data_direct;
}

struct GpuFacts {
  std::uint32_t index = 0;
  std::string name;
  std::string pci_address;  // This is empty if the runtime does not say.
};

}  // namespace perftest
