#pragma once

#include <optional>

#include "measure/result.h"

namespace perftest {

struct BandwidthRules {
  bool timed = false;
  bool reliable = true;
  bool bidirectional = false;
  bool paced = false;
};

// The row that a side reports, from its own tally and the peer's. Nothing if neither measured.
[[nodiscard]] std::optional<Row> bandwidth_row(BandwidthRules rules, const Tally& local,
                                               const Tally& remote);

}  // namespace perftest
