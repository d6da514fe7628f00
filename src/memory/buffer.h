#pragma once

#include <memory>

#include "devices/device.h"

namespace perftest {

// Memory for messages: page-aligned, zeroed, and resident so that no loop faults on it.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  [[nodiscard]] virtual Memory memory() const = 0;
  // Bytes that no link or device can compress.
  virtual void fill_with_noise() = 0;
};

// For soft0 it comes from a file in memory, which the peer can map.
[[nodiscard]] std::unique_ptr<Buffer> host_buffer(std::size_t bytes, DeviceKind device);

}  // namespace perftest
