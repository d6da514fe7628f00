#include <random>
#include <span>

#include "base/mapping.h"
#include "memory/buffer.h"

namespace perftest {
namespace {

class HostBuffer final : public Buffer {
 public:
  HostBuffer(std::size_t bytes, bool shared)
      : file_(shared ? memory_file("perftest-ng-buffer", bytes) : Descriptor()),
        mapping_(shared ? Mapping::shared(file_.get(), {.bytes = bytes})
                        : Mapping::anonymous(bytes)) {}

  [[nodiscard]] Memory memory() const override {
    return {.data = mapping_.data(), .bytes = mapping_.size(), .descriptor = file_.get()};
  }

  void fill_with_noise() override {
    std::mt19937_64 noise(std::random_device{}());
    const std::span words(reinterpret_cast<std::uint64_t*>(mapping_.data()),
                          mapping_.size() / sizeof(std::uint64_t));
    for (std::uint64_t& word : words) word = noise();
  }

 private:
  Descriptor file_;
  Mapping mapping_;
};

}  // namespace

std::unique_ptr<Buffer> host_buffer(std::size_t bytes, DeviceKind device) {
  return std::make_unique<HostBuffer>(bytes, device == DeviceKind::shared_memory);
}

}  // namespace perftest
