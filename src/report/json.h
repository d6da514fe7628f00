#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "report/run_result.h"

namespace perftest {

// The parts of the result document, which the CSV shares.

using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json(nullptr);
}

[[nodiscard]] inline const char* name_of(Posting posting) {
  return posting == Posting::qp_ex ? "ibv_wr" : "ibv_post_send";
}

// Indented, for people to read too.
[[nodiscard]] std::string json_text(const Json& json);

[[nodiscard]] Json describe(const Plan& plan);
[[nodiscard]] Json describe(const Conditions& conditions);
// Neither has its histogram, and a row has not its flows.
[[nodiscard]] Json describe(const Measurement& row, const Plan& plan);
[[nodiscard]] Json describe(const FlowResult& flow, const Measurement& row, const Plan& plan);
// A row's members that CSV has no place for.
[[nodiscard]] Json further(const Measurement& row, const Plan& plan);
[[nodiscard]] Json histogram(const Distribution& gaps, const Latency& latency);

}  // namespace perftest
