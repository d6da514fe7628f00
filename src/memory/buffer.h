#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "util/copier.h"
#include "util/mapping.h"

namespace perftest {

// Memory to register. If it maps a file from its start, `descriptor` is that file's.
struct Memory {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  int descriptor = -1;
  const Copier* copier = nullptr;  // This is set for memory that the CPU must not touch.
};

// Memory for messages: page-aligned, and resident so that no loop faults on it.
class Buffer : boost::noncopyable {
 public:
  virtual ~Buffer() = default;

  [[nodiscard]] virtual Memory memory() const = 0;
  // Fills the buffer with bytes that no link or device can compress.
  virtual void fill_with_noise() = 0;
  // Fills the range by repeating the pattern.
  virtual void fill(std::size_t offset, std::size_t bytes, std::span<const std::byte> pattern) = 0;
};

// A shareable buffer is backed by an in-memory file, which a peer on soft0 can map.
[[nodiscard]] std::unique_ptr<Buffer> host_buffer(std::size_t bytes, bool is_shareable);
// `alike` is how many such buffers the run needs. An error message uses it to state the total.
[[nodiscard]] std::unique_ptr<Buffer> huge_page_buffer(std::size_t bytes, std::size_t alike);
// The file must reach `needed_end`, which is at least the end of the extent.
[[nodiscard]] std::unique_ptr<Buffer> file_buffer(const std::string& path, Extent extent,
                                                  std::uint64_t needed_end);

}  // namespace perftest
