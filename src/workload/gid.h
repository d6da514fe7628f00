#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace perftest {

using Gid = std::array<std::uint8_t, 16>;

[[nodiscard]] inline bool is_ipv4(const Gid& gid) {
  constexpr std::array<std::uint8_t, 12> prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(prefix.begin(), prefix.end(), gid.begin());
}

}  // namespace perftest
