#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/conditions.h"
#include "result/measurement.h"
#include "workload/test.h"

namespace perftest {

// Something that may have held the figures down. Its text is printed among results that scripts
// search for hyphens and for the words of failure, so it has neither.
struct Finding {
  std::string kind;  // such as "degraded_pcie"
  std::optional<Side> side;
  std::string evidence;
  bool is_on_stderr = false;  // It changes what the figures mean, so no user may miss it.
};

// Those that one end's conditions show.
[[nodiscard]] std::vector<Finding> findings_in(const Conditions& conditions,
                                               std::optional<Side> side);
// Of the two ports' MTUs, as `side` sees them.
[[nodiscard]] std::optional<Finding> mtu_mismatch(Side side, double own_bytes, double peer_bytes);
[[nodiscard]] std::optional<Finding> short_run_in(std::span<const Measurement> rows);

[[nodiscard]] std::vector<Finding> late_generators_in(std::span<const Measurement> rows);

}  // namespace perftest
