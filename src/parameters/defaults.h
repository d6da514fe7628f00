#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

#include "packet/headers.h"
#include "workload/test.h"

// perftest 6.29's, so that figures compare. The plan applies them and the help shows them.
namespace perftest::defaults {

inline constexpr std::uint16_t tcp_port = 18515;
inline constexpr std::chrono::seconds timeout{10};
inline constexpr std::string_view soft_device = "soft0";
inline constexpr std::uint8_t device_port = 1;
inline constexpr std::uint8_t retry_count = 7;
inline constexpr std::uint8_t ack_timeout = 14;
inline constexpr std::uint32_t receive_depth = 512;
inline constexpr std::uint32_t cq_moderation = 100;
inline constexpr std::uint32_t largest_moderated_bytes = 8192;
inline constexpr std::uint32_t atomic_bytes = 8;
inline constexpr std::string_view perftest_json_path = "perftest_out.json";
// What perftest takes for -D when it is absent, in its rule for -f and on the wire.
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
