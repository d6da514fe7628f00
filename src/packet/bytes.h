#pragma once

#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>
#include <span>

namespace perftest {

// Fields of a frame, which are big-endian and need not be aligned.

using Bytes = std::span<std::uint8_t>;
using ConstBytes = std::span<const std::uint8_t>;

[[nodiscard]] inline std::uint16_t read16(ConstBytes bytes, std::size_t at) {
  return boost::endian::load_big_u16(bytes.subspan(at, 2).data());
}
[[nodiscard]] inline std::uint32_t read32(ConstBytes bytes, std::size_t at) {
  return boost::endian::load_big_u32(bytes.subspan(at, 4).data());
}

// `write16` and `write32` store the low bits of the value.
inline void write16(Bytes bytes, std::size_t at, std::uint64_t value) {
  boost::endian::store_big_u16(bytes.subspan(at, 2).data(), static_cast<std::uint16_t>(value));
}
inline void write32(Bytes bytes, std::size_t at, std::uint64_t value) {
  boost::endian::store_big_u32(bytes.subspan(at, 4).data(), static_cast<std::uint32_t>(value));
}

}  // namespace perftest
