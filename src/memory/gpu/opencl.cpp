#include <fmt/format.h>

#include <array>

#include "memory/gpu/opencl_api.h"
#include "memory/gpu/runtime.h"
#include "util/text.h"

namespace perftest {
namespace opencl {
namespace {

void check(Result result, const char* what) {
  if (result != 0) throw Error(what, fmt::format("OpenCL's code {}", result));
}

template <class Value>
std::optional<Value> ask(const Api& api, Object device, unsigned name) {
  Value value{};
  return api.device_info(device, name, sizeof(value), &value, nullptr) == 0 ? std::optional(value)
                                                                            : std::nullopt;
}

class SharedBuffer final : public GpuBuffer {
 public:
  SharedBuffer(const Api& api, Object device, const GpuFacts& gpu, std::size_t bytes)
      : GpuBuffer(bytes), api_(&api), sharing_(ask<Bits>(api, device, sharing).value_or(0)) {
    if (sharing_ == 0)
      throw Error(fmt::format("OpenCL device {} has no shared virtual memory", gpu.index));
    if (const auto most = ask<std::uint64_t>(api, device, largest_allocation);
        most && bytes > *most)
      refuse_gpu_size(gpu, bytes, *most);
    Result result = 0;
    context_ = {api.create_context(nullptr, 1, &device, nullptr, nullptr, &result),
                api.release_context};
    check(result, "cannot make an OpenCL context");
    queue_ = {api.create_queue(context_.get(), device, nullptr, &result), api.release_queue};
    check(result, "cannot make an OpenCL queue");
    // A device may not support page alignment, so allocate an extra page.
    allocation_ = api.allocate(
        context_.get(), read_and_write | ((sharing_ & shares_fine_buffers) != 0 ? fine_grained : 0),
        bytes + page_bytes(), 0);
    if (allocation_ == nullptr)
      throw Error(fmt::format("OpenCL device {} has no room for {} bytes", gpu.index, bytes));
    data_ = pointer_to(round_up(address_of(allocation_), page_bytes()));
  }
  ~SharedBuffer() override { api_->free(context_.get(), allocation_); }

  // With coarse sharing, the address on the host is only a shadow.
  [[nodiscard]] Residence residence() const override {
    return (sharing_ & (shares_fine_buffers | shares_all_memory)) != 0 ? Residence::either
                                                                       : Residence::unreachable;
  }

  void copy_in(std::uint64_t address, std::span<const std::byte> bytes) const override {
    copy(pointer_to(address), bytes.data(), bytes.size());
  }
  void copy_out(std::uint64_t address, std::span<std::byte> bytes) const override {
    copy(bytes.data(), pointer_to(address), bytes.size());
  }

 private:
  using Owned = std::unique_ptr<void, Result (*)(Object)>;

  void copy(void* to, const void* from, std::size_t bytes) const {
    if (bytes > 0)
      check(api_->copy(queue_.get(), 1, to, from, bytes, 0, nullptr, nullptr),
            "cannot copy shared virtual memory");
  }

  const Api* api_;
  Bits sharing_;
  Owned context_{nullptr, nullptr};
  Owned queue_{nullptr, nullptr};
  void* allocation_ = nullptr;
};

class Runtime final : public GpuRuntime {
 public:
  explicit Runtime(std::uint32_t platform) {
    unsigned count = 0;
    if (api_.platforms(0, nullptr, &count) != 0 || count == 0)
      throw Error("OpenCL finds no platform", {}, "install the vendor's OpenCL driver");
    if (platform >= count)
      throw Error(fmt::format("--opencl_platform_id cannot be {}", platform),
                  fmt::format("the last is {}", count - 1));
    std::vector<Object> platforms(count);
    check(api_.platforms(count, platforms.data(), nullptr), "cannot list OpenCL's platforms");
    if (api_.devices(platforms[platform], any_device, 0, nullptr, &count) != 0 || count == 0)
      throw Error(fmt::format("OpenCL's platform {} has no device", platform));
    devices_.resize(count);
    check(api_.devices(platforms[platform], any_device, count, devices_.data(), nullptr),
          "cannot list OpenCL's devices");
  }

  [[nodiscard]] std::vector<GpuFacts> gpus() const override {
    std::vector<GpuFacts> all;
    for (Object device : devices_) {
      const auto name = ask<std::array<char, 1024>>(api_, device, device_name);
      GpuFacts& gpu = all.emplace_back(
          GpuFacts{static_cast<std::uint32_t>(all.size()), name ? printable(name->data()) : ""});
      if (const auto at = ask<std::array<unsigned, 4>>(api_, device, pci_place))
        gpu.pci_address =
            fmt::format("{:04x}:{:02x}:{:02x}.{:x}", (*at)[0], (*at)[1], (*at)[2], (*at)[3]);
    }
    return all;
  }

  [[nodiscard]] std::unique_ptr<GpuBuffer> allocate(const GpuFacts& gpu,
                                                    std::size_t bytes) const override {
    return std::make_unique<SharedBuffer>(api_, devices_.at(gpu.index), gpu, bytes);
  }

 private:
  Api api_{.library = {{"libOpenCL.so.1"}, "install an OpenCL loader, and the vendor's driver"}};
  std::vector<Object> devices_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<GpuRuntime> open_opencl(std::uint32_t platform) {
  return std::make_unique<opencl::Runtime>(platform);
}

}  // namespace perftest
