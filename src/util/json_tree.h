#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "util/json.h"

// Reading JSON in which a member may be absent or null. A member of the wrong type throws.
namespace perftest {

using Tree = nlohmann::json;

[[nodiscard]] inline const Tree& member_of(const Tree& tree, const char* name) {
  static const Tree nothing;
  const auto found = tree.find(name);
  return found == tree.end() ? nothing : *found;
}

template <class Value>
[[nodiscard]] std::optional<Value> value_of(const Tree& tree, const char* name) {
  const Tree& found = member_of(tree, name);
  return found.is_null() ? std::nullopt : std::optional(found.get<Value>());
}

[[nodiscard]] inline std::string text_in(const Tree& tree, const char* name) {
  return value_of<std::string>(tree, name).value_or("");
}

// The library's message, without its leading "[json.exception.NAME.NUMBER] ".
[[nodiscard]] inline std::string cause_of(const Tree::exception& problem) {
  const std::string text = problem.what();
  return text.substr(text.find("] ") + 2);
}

}  // namespace perftest
