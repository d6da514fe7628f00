#pragma once

#include <optional>

#include "result/measurement.h"

namespace perftest {

struct BandwidthRules {
  bool timed = false;
  bool reliable = true;
  bool bidirectional = false;
  bool paced = false;
};

// The row that a side reports, from its own counts and the peer's. Nothing if neither measured.
[[nodiscard]] std::optional<Measurement> measure_bandwidth(BandwidthRules rules,
                                                           const SideCounts& local,
                                                           const SideCounts& remote);

}  // namespace perftest
