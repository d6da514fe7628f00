#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "result/latency.h"

namespace perftest {

// The median times for the rules that filled the table up to a size, from the size before.
struct CostAtFill {
  std::uint64_t rules = 0;
  double creation_ns = 0;
  std::optional<double> deletion_ns;
};

// What raw_ethernet_fs_rate measures beside the creation times of its row.
struct RuleCosts {
  std::uint64_t deletions = 0;
  LatencyFigures deletion_ns;
  std::vector<CostAtFill> by_fill;
};

}  // namespace perftest
