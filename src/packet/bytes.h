#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace perftest {

// Fields of a frame, which are big-endian and need not be aligned.

using Bytes = std::span<std::uint8_t>;
using ConstBytes = std::span<const std::uint8_t>;

[[nodiscard]] inline std::uint16_t read16(ConstBytes bytes, std::size_t at) {
  return static_cast<std::uint16_t>(bytes[at] << 8U | bytes[at + 1]);
}
[[nodiscard]] inline std::uint32_t read32(ConstBytes bytes, std::size_t at) {
  return std::uint32_t{read16(bytes, at)} << 16U | read16(bytes, at + 2);
}

// Each takes the low bits of the value.
inline void write16(Bytes bytes, std::size_t at, std::uint64_t value) {
  bytes[at] = static_cast<std::uint8_t>(value >> 8U);
  bytes[at + 1] = static_cast<std::uint8_t>(value);
}
inline void write32(Bytes bytes, std::size_t at, std::uint64_t value) {
  write16(bytes, at, value >> 16U);
  write16(bytes, at + 2, value);
}

}  // namespace perftest
