#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "memory/buffer.h"
#include "util/copier.h"
#include "workload/gpu.h"

namespace perftest {

// Where the pages of a GPU buffer are.
enum class Residence : std::uint8_t {
  gpu,
  either,       // The pages have an ordinary address, and the driver may move them.
  unreachable,  // Only the runtime's copy calls can reach the device's data.
  host,
};

struct DmaBuf {
  Descriptor file;
  std::uint64_t offset = 0;
  // Call this after the adapter has imported the buffer. It throws if the buffer has left the GPU.
  std::function<void()> confirm_residence = [] {};
};

// A buffer that only its runtime reads and writes.
class GpuBuffer : public Buffer, public Copier {
 public:
  [[nodiscard]] Memory memory() const final {
    return {.data = data_, .bytes = bytes_, .copier = this};
  }
  void fill_with_noise() final;
  void fill(std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) final;

  [[nodiscard]] virtual Residence residence() const = 0;
  // Throws an error that names what is missing if the buffer cannot be exported.
  [[nodiscard]] virtual DmaBuf export_dma_buf() const;

 protected:
  explicit GpuBuffer(std::size_t bytes) : bytes_(bytes) {}

  std::byte* data_ = nullptr;
  std::size_t bytes_;
};

// The interface to one vendor's GPU runtime.
class GpuRuntime : boost::noncopyable {
 public:
  virtual ~GpuRuntime() = default;

  // Lists the GPUs visible to this process. There is at least one.
  [[nodiscard]] virtual std::vector<GpuFacts> gpus() const = 0;
  // The buffer is uninitialised, and must not outlive the runtime.
  [[nodiscard]] virtual std::unique_ptr<GpuBuffer> allocate(const GpuFacts& gpu,
                                                            std::size_t bytes) const = 0;

  // The kernel's peer-memory client, which lets GPU memory be registered by address.
  struct PeerMemory {
    const char* name = "";
    bool is_loaded = false;
  };
  [[nodiscard]] virtual PeerMemory peer_memory() const { return {}; }
};

// Each throws if its library, its driver or any GPU is missing.
[[nodiscard]] std::unique_ptr<GpuRuntime> open_cuda(const GpuPlan& plan);
[[nodiscard]] std::unique_ptr<GpuRuntime> open_rocm();
[[nodiscard]] std::unique_ptr<GpuRuntime> open_opencl(std::uint32_t platform);
[[nodiscard]] std::unique_ptr<GpuRuntime> open_gpu_runtime(const GpuPlan& plan);

// GPUs pin their memory for others in pages of this size.
inline constexpr std::size_t gpu_page_bytes = std::size_t{64} * 1024;

// Returns a size that holds whole GPU pages, however the runtime aligns the allocation.
[[nodiscard]] std::size_t padded_for_gpu(std::size_t bytes);

// Builds the facts from the strings that a runtime reports.
[[nodiscard]] GpuFacts describe_gpu(int index, const char* name, const char* pci_address);

[[noreturn]] void refuse_gpu_size(const GpuFacts& gpu, std::size_t bytes, std::size_t free_bytes);

}  // namespace perftest
