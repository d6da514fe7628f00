#pragma once

#include <cstdint>
#include <string>

#include "stats/distribution.h"

namespace perftest {

enum class Measure : std::uint8_t {
  percentile,
  mean,
  deviation,
  bandwidth,
  peak,
  rate,
  messages,
  lost,
  cpu
};
enum class Relation : std::uint8_t { at_most, at_least, below, above, equal };

// One --require.
struct Requirement {
  std::string text;
  std::string name;
  Measure measure = Measure::mean;
  Quantile quantile{0};
  Relation relation = Relation::equal;
  // The unit is seconds, bits per second, messages per second, a count or percent.
  double limit = 0;
  bool is_percent = false;
  std::string unit;
  double unit_factor = 1;

  // With fewer samples, a percentile would only be the maximum, and might wrongly pass.
  [[nodiscard]] std::uint64_t fewest_samples() const {
    const std::uint64_t above = 1'000'000 - quantile.per_million;
    return measure == Measure::percentile && above > 0 ? 1'000'000 / above : 0;
  }
  [[nodiscard]] bool is_time() const {
    return measure == Measure::percentile || measure == Measure::mean ||
           measure == Measure::deviation;
  }
  [[nodiscard]] bool is_bandwidth() const {
    return measure == Measure::bandwidth || measure == Measure::peak;
  }
  [[nodiscard]] bool allows(double figure) const {
    switch (relation) {
      case Relation::at_most:
        return figure <= limit;
      case Relation::at_least:
        return figure >= limit;
      case Relation::below:
        return figure < limit;
      case Relation::above:
        return figure > limit;
      case Relation::equal:
        break;
    }
    return figure == limit;
  }
};

}  // namespace perftest
