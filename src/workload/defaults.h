#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "packet/headers.h"
#include "workload/test.h"

// The defaults that more than one feature needs. They are upstream's, so that figures compare.
namespace perftest::defaults {

// This is the upstream release whose options, output and protocol we follow.
inline constexpr std::string_view compatible_version = "6.29";
inline constexpr std::uint16_t tcp_port = 18515;
inline constexpr std::chrono::seconds timeout{10};
inline constexpr std::string_view soft_device = "soft0";
inline constexpr std::uint8_t device_port = 1;
inline constexpr std::uint32_t atomic_bytes = 8;
// Upstream perftest assumes this when -D is absent, both in its rule for -f and on the wire.
inline constexpr std::chrono::seconds duration{5};

[[nodiscard]] constexpr std::uint32_t size_bytes(Test test) {
  if (test.verb == Verb::atomic) return atomic_bytes;
  if (test.raw) return test.is_latency() ? smallest_frame_bytes : standard_frame_bytes;
  return test.is_latency() ? 2 : 65536;
}

[[nodiscard]] constexpr std::uint64_t iterations(Test test) {
  return test.verb == Verb::write && !test.is_latency() ? 5000 : 1000;
}

[[nodiscard]] constexpr std::uint32_t send_depth(Test test) { return test.streams() ? 128 : 1; }

}  // namespace perftest::defaults
