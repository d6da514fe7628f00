#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "util/descriptor.h"

namespace perftest {

// Output JSON keeps its members in the order that they were added.
using Json = nlohmann::ordered_json;

// An unknown value is null, and a duration is in seconds.
template <class Value>
[[nodiscard]] Json json_of(const Value& value) {
  return value;
}
[[nodiscard]] inline Json json_of(Duration duration) { return in_seconds(duration); }
template <class Value>
[[nodiscard]] Json json_of(const std::optional<Value>& value) {
  return value ? json_of(*value) : Json();
}

// Replaces invalid UTF-8, which arguments and host names may hold. An `indent` of -1 gives one
// line.
[[nodiscard]] std::string text_of(const auto& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace perftest
