#pragma once

#include <string>
#include <vector>

#include "result/evidence.h"
#include "result/findings.h"

namespace perftest {

// The findings that change what a run's figures mean, though they need not fail it.
[[nodiscard]] std::vector<Finding> notices_of(const Evidence& run, bool has_failed);

// Such as "lost 5 of 100 messages (5%)". The log reader parses this.
[[nodiscard]] std::string describe_loss(std::uint64_t lost, std::uint64_t offered);

// Such as "the flow from port 5000 to 6000 is dead".
[[nodiscard]] std::string name_of_flow(const FlowEvidence& flow);
// Returns the text of `name_of_flow`, followed by the flow's figures.
[[nodiscard]] std::string describe_flow(const FlowEvidence& flow, const FlowTotals& all);

}  // namespace perftest
