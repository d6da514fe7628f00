#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <span>
#include <string>
#include <string_view>

#include "util/json_tree.h"

namespace perftest {

struct JsonLimits {
  std::size_t depth = 0;
  std::size_t values = std::numeric_limits<std::size_t>::max();
};

// The parser calls this for each complete object in a list, with the keys that lead to the list.
// Returning true drops the object, so a long list need not be held in memory.
using TakeItem = std::function<bool(std::span<const std::string> keys, const Tree& item)>;

struct ParsedJson {
  Tree tree;  // After a syntax error, this holds what was parsed before it.
  std::size_t bytes = 0;
  std::string syntax_error;  // This is empty if there was none.
  bool is_cut_short = false;
};

// Parses the first JSON value in the text. Throws an Error if the value exceeds a limit.
[[nodiscard]] ParsedJson parse_json(std::string_view text, JsonLimits limits,
                                    const TakeItem& take = {});

}  // namespace perftest
