#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/record.h"

namespace perftest {

// Flows are named by their ports as the client sends them, on both sides.
struct FlowPorts {
  std::uint32_t source;
  std::uint32_t destination;
};
[[nodiscard]] FlowPorts ports_of(const FlowResult& flow, const Plan& plan);

// For --details: a line for each flow, the worst first.
[[nodiscard]] std::string flow_table(const Row& row, const Plan& plan);

// A sentence on each of the worst few flows that are at least this bad.
[[nodiscard]] std::vector<std::string> name_bad_flows(const Row& row, const Plan& plan,
                                                      Health least);

}  // namespace perftest
