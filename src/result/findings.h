#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/conditions.h"
#include "result/measurement.h"
#include "workload/test.h"

namespace perftest {

// Something that may have lowered the figures. Scripts search the output for hyphens and failure
// messages, so its text must contain neither.
struct Finding {
  std::string kind;  // An example is "degraded_pcie".
  std::optional<Side> side;
  std::string evidence;
  bool is_on_stderr = false;  // It changes what the figures mean, so no user may miss it.
};

// Returns the findings that one end's conditions show.
[[nodiscard]] std::vector<Finding> findings_in(const Conditions& conditions,
                                               std::optional<Side> side);
// Returns a finding if the two ports' MTUs differ. `own_bytes` is the MTU of `side`.
[[nodiscard]] std::optional<Finding> mtu_mismatch(Side side, double own_bytes, double peer_bytes);
[[nodiscard]] std::optional<Finding> short_run_in(std::span<const Measurement> rows);

[[nodiscard]] std::vector<Finding> late_generators_in(std::span<const Measurement> rows);

}  // namespace perftest
