#pragma once

#include <span>
#include <string_view>

namespace perftest {

// An option of upstream perftest, implemented here or not. Only these may be abbreviated.
struct PerftestName {
  static constexpr unsigned v5_6 = 1;
  static constexpr unsigned v6_06 = 2;
  static constexpr unsigned v6_29 = 4;

  std::string_view name;
  char letter;
  unsigned versions;
};

[[nodiscard]] std::span<const PerftestName> perftest_names();

// Explains why an upstream option has no row in the option table.
[[nodiscard]] std::string_view why_unbuilt(std::string_view name);

}  // namespace perftest
