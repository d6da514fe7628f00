#include "util/units.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <ctime>

#include "util/text.h"

namespace perftest {
namespace {

constexpr auto byte_units = std::to_array<Unit>({
    {"", 1},
    {"b", 1},
    {"k", kibibyte},
    {"kb", kibibyte},
    {"kib", kibibyte},
    {"m", mebibyte},
    {"mb", mebibyte},
    {"mib", mebibyte},
    {"g", gibibyte},
    {"gb", gibibyte},
    {"gib", gibibyte},
});
constexpr auto time_units =
    std::to_array<Unit>({{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}, {"ns", 1e-9}});
constexpr auto no_unit = std::to_array<Unit>({{"", 1}});

}  // namespace

std::optional<double> parse_scaled(std::string_view given, std::span<const Unit> units) {
  const std::string text = lower_case(given.starts_with('+') ? given.substr(1) : given);
  const bool hexadecimal = text.starts_with("0x");
  const char* const end = text.data() + text.size();
  double value = 0;
  const auto [rest, problem] =
      std::from_chars(text.data() + (hexadecimal ? 2 : 0), end, value,
                      hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (problem != std::errc{} || !std::isfinite(value)) return std::nullopt;

  const auto unit = std::ranges::find(units, std::string_view(rest, end), &Unit::suffix);
  if (unit == units.end()) return std::nullopt;
  return value * unit->factor;
}

std::optional<double> parse_number(std::string_view text) { return parse_scaled(text, no_unit); }

std::optional<double> parse_bytes(std::string_view text) { return parse_scaled(text, byte_units); }

std::optional<double> parse_seconds(std::string_view text) {
  return parse_scaled(text, time_units);
}

std::string show_bytes(std::uint64_t bytes) {
  constexpr auto shown =
      std::to_array<Unit>({{"GiB", gibibyte}, {"MiB", mebibyte}, {"KiB", kibibyte}});
  const auto amount = static_cast<double>(bytes);
  for (const Unit& unit : shown)
    if (amount >= unit.factor) return fmt::format("{:.5g} {}", amount / unit.factor, unit.suffix);
  return fmt::format("{} bytes", bytes);
}

std::string show_time(std::chrono::system_clock::time_point time) {
  std::tm parts{};
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  gmtime_r(&seconds, &parts);
  return fmt::format("{:%FT%TZ}", parts);
}

std::string show_seconds(Duration duration) { return fmt::format("{:g} s", in_seconds(duration)); }

}  // namespace perftest
