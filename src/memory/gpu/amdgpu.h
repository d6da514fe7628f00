#pragma once

#include <cstdint>
#include <optional>
#include <string>

// amdgpu silently moves an exported buffer to host memory if the importer cannot reach the GPU's
// memory. A test would then measure host memory and call it GPUDirect.
namespace perftest::amdgpu {

// Throws unless the kernel's configuration shows that a dma-buf can stay in the GPU. The file is
// looked for under `root`, where distributions keep it.
void require_peer_to_peer_kernel(const std::string& release, const std::string& root = "");

// The bytes in use, in the GPU's own memory and in the host memory that it maps.
struct MemoryUse {
  std::uint64_t vram = 0;
  std::uint64_t gtt = 0;
};

// `folder` is the GPU's folder in sysfs.
[[nodiscard]] std::optional<MemoryUse> memory_use(const std::string& folder);

// Other processes change both counts, so half of the buffer is evidence enough.
[[nodiscard]] bool has_moved_to_host(MemoryUse before, MemoryUse after, std::uint64_t bytes);

}  // namespace perftest::amdgpu
