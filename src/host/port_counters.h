#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace perftest {

enum class CounterKind : std::uint8_t { link, retransmission, congestion, pause };

struct CounterMeaning {
  CounterKind kind;
  std::string_view counts;  // such as "duplicate requests"
};

// For a file of a port's counters or hw_counters, or a statistic of its interface. Nothing for one
// that shows no trouble.
[[nodiscard]] std::optional<CounterMeaning> meaning_of(std::string_view counter);

}  // namespace perftest
