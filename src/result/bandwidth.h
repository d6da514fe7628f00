#pragma once

#include <optional>

#include "result/measurement.h"
#include "workload/fabric.h"

namespace perftest {

struct BandwidthRules {
  bool timed = false;
  bool reliable = true;
  bool bidirectional = false;
  bool paced = false;
  Buffering buffering = Buffering::none;
};

// Computes a side's row from both sides' counts. Returns nothing if neither side measured.
[[nodiscard]] std::optional<Measurement> measure_bandwidth(BandwidthRules rules,
                                                           const SideCounts& local,
                                                           const SideCounts& remote);

}  // namespace perftest
