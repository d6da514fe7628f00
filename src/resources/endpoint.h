#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

namespace perftest {

using Gid = std::array<std::uint8_t, 16>;

[[nodiscard]] inline bool is_ipv4(const Gid& gid) {
  constexpr std::array<std::uint8_t, 12> prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(prefix.begin(), prefix.end(), gid.begin());
}

// All that a peer needs to reach one QP.
struct Endpoint {
  static constexpr std::uint32_t largest_number = 0xffffff;  // QPNs and PSNs have 24 bits

  std::uint16_t lid = 0;
  std::optional<Gid> gid;
  std::uint32_t qp_number = 0;
  std::uint32_t psn = 0;
  std::uint32_t outstanding_reads = 0;  // that this end accepts
  std::uint32_t remote_key = 0;
  std::uint64_t address = 0;

  friend bool operator==(const Endpoint&, const Endpoint&) = default;
};

}  // namespace perftest
