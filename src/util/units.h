#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "util/descriptor.h"

namespace perftest {

inline constexpr std::uint64_t kibibyte = 1024;
inline constexpr std::uint64_t mebibyte = 1024 * kibibyte;
inline constexpr std::uint64_t gibibyte = 1024 * mebibyte;

struct Unit {
  std::string_view suffix;  // The suffix must be in lower case.
  double factor;
};

// These parsers fail unless they consume the whole text. A number is decimal (12, 1.5, 1e6) or 0x
// hexadecimal.
[[nodiscard]] std::optional<double> parse_number(std::string_view text);
[[nodiscard]] std::optional<double> parse_scaled(std::string_view given,
                                                 std::span<const Unit> units);
// Accepts a suffix K, M or G (powers of 1024) in either case, optionally followed by B or iB.
[[nodiscard]] std::optional<double> parse_bytes(std::string_view text);
// Accepts a suffix ns, us, ms or s. A bare number is in seconds.
[[nodiscard]] std::optional<double> parse_seconds(std::string_view text);

[[nodiscard]] std::string show_bytes(std::uint64_t bytes);
[[nodiscard]] std::string show_seconds(Duration duration);
// Formats the time as in RFC 3339, in UTC and to the second.
[[nodiscard]] std::string show_time(std::chrono::system_clock::time_point time);

// Converts bytes a second to MiB/s, or to Gbit/s.
[[nodiscard]] constexpr double in_bandwidth_unit(double bytes_per_second, bool gigabits) {
  return gigabits ? bytes_per_second * 8 / 1e9 : bytes_per_second / mebibyte;
}
[[nodiscard]] constexpr const char* bandwidth_unit(bool gigabits) {
  return gigabits ? "Gb/sec" : "MiB/sec";
}

}  // namespace perftest
