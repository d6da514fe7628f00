#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "util/descriptor.h"

namespace perftest {

// A range of bytes in a file.
struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
};

// Owns a readable and writable memory mapping.
class Mapping {
 public:
  enum class Pages : std::uint8_t { on_demand, resident };

  Mapping() = default;
  Mapping(Mapping&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  static Mapping anonymous(std::size_t bytes);
  // `bytes` must be a multiple of the huge page size.
  static Mapping huge(std::size_t bytes);
  static Mapping shared(int descriptor, Extent extent, Pages pages = Pages::resident);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }

 private:
  Mapping(int flags, int descriptor, Extent extent);

  std::byte* data_ = nullptr;
  std::size_t size_ = 0;
};

// A file in memory that has no path, and so goes away with its last user.
[[nodiscard]] Descriptor memory_file(const char* name, std::uint64_t bytes);

[[nodiscard]] std::size_t page_bytes();

[[nodiscard]] constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) {
  return (value + step - 1) / step * step;
}

// Verbs name memory by 64-bit integers.
[[nodiscard]] inline std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

template <class T = std::byte>
[[nodiscard]] T* pointer_to(std::uint64_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace perftest
