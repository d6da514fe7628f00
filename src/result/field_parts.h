#pragma once

#include "result/measurement.h"
#include "util/json.h"
#include "workload/plan.h"

namespace perftest {

// How the objects within a row are written as JSON, and read back.

[[nodiscard]] Json describe(const LatencyFigures& figures);
[[nodiscard]] LatencyFigures read_latency_figures(const nlohmann::json& json);

[[nodiscard]] Json describe(const Strays& strays);
[[nodiscard]] Strays read_strays(const nlohmann::json& json);

[[nodiscard]] Json describe(const DeviceShare& device, const Measurement& row, bool is_bandwidth);
[[nodiscard]] DeviceShare read_device(const nlohmann::json& json);

[[nodiscard]] Json describe(const DirectionTotals& totals);
[[nodiscard]] DirectionTotals read_direction_totals(const nlohmann::json& json);

[[nodiscard]] Json describe(const SearchResult& search, const Measurement& row, const Plan& plan);
[[nodiscard]] SearchResult read_search(const nlohmann::json& json);

[[nodiscard]] Json describe(const RuleCosts& costs);
[[nodiscard]] RuleCosts read_rule_costs(const nlohmann::json& json);

// The flow's histogram is not included.
[[nodiscard]] Json describe(const FlowResult& flow, const Measurement& row);
[[nodiscard]] FlowResult read_flow(const nlohmann::json& json);

[[nodiscard]] Json describe_histogram(const Distribution& samples, const Latency& latency);
[[nodiscard]] std::vector<Point> read_tail(const nlohmann::json& histogram);

[[nodiscard]] Json describe_intervals(const Latency& latency);

}  // namespace perftest
