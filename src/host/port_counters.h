#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace perftest {

enum class CounterKind : std::uint8_t { link, retransmission, congestion, pause };

struct CounterMeaning {
  CounterKind kind;
  std::string_view counts;  // This is a phrase such as "duplicate requests".
};

// Takes a name from a port's counters or hw_counters, or from its interface's statistics. Returns
// nothing if that counter does not indicate a problem.
[[nodiscard]] std::optional<CounterMeaning> meaning_of(std::string_view counter);

}  // namespace perftest
