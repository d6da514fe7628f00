#include "memory/gpu/runtime.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "host/pci_tree.h"
#include "util/error.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {

void GpuBuffer::fill_with_noise() {
  std::mt19937_64 noise(std::random_device{}());
  std::vector<std::uint64_t> words(std::min(bytes_, 4 * mebibyte) / sizeof(std::uint64_t));
  const auto piece = std::as_bytes(std::span(words));
  for (std::size_t done = 0; done < bytes_; done += piece.size()) {
    for (std::uint64_t& word : words) word = noise();
    copy_in(address_of(data_) + done, piece.first(std::min(piece.size(), bytes_ - done)));
  }
}

void GpuBuffer::fill(std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) {
  std::vector<std::byte> piece;
  while (piece.size() < std::min(bytes, 4 * mebibyte))
    piece.insert(piece.end(), pattern.begin(), pattern.end());
  for (std::size_t done = 0; done < bytes; done += piece.size())
    copy_in(address_of(data_) + offset + done,
            std::span(piece).first(std::min(piece.size(), bytes - done)));
}

DmaBuf GpuBuffer::export_dma_buf() const { throw Error("this runtime exports none"); }

std::unique_ptr<GpuRuntime> open_gpu_runtime(const GpuPlan& plan) {
  if (plan.kind == GpuKind::cuda) return open_cuda(plan);
  return plan.kind == GpuKind::rocm ? open_rocm() : open_opencl(plan.platform);
}

std::size_t padded_for_gpu(std::size_t bytes) {
  return round_up(bytes, gpu_page_bytes) + gpu_page_bytes;
}

GpuFacts describe_gpu(int index, const char* name, const char* pci_address) {
  return {static_cast<std::uint32_t>(index), printable(name),
          read_pci_address(pci_address).value_or("")};
}

void refuse_gpu_size(const GpuFacts& gpu, std::size_t bytes, std::size_t free_bytes) {
  throw Error(fmt::format("cannot allocate {} on GPU {}", show_bytes(bytes), gpu.index),
              fmt::format("it can give {}", show_bytes(free_bytes)),
              "lower --size, --qp or --buffer-size");
}

}  // namespace perftest
