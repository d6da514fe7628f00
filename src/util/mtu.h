#pragma once

#include <bit>
#include <cstdint>

namespace perftest {

// InfiniBand's codes, as in ibv_mtu: 1 for 256 bytes, to 5 for 4096.
[[nodiscard]] constexpr std::uint32_t mtu_bytes_of(unsigned code) { return 128U << code; }
[[nodiscard]] constexpr int mtu_code_of(std::uint32_t bytes) {
  return std::countr_zero(bytes / 128);
}

}  // namespace perftest
