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

// It is offered each object in a list as soon as that is whole, with the keys that lead to the
// list. If it returns true the object is dropped, so a long list need never be a tree.
using TakeItem = std::function<bool(std::span<const std::string> keys, const Tree& item)>;

struct ParsedJson {
  Tree tree;  // After a syntax error, it has what came before.
  std::size_t bytes = 0;
  std::string syntax_error;  // This is empty if there was none.
  bool is_cut_short = false;
};

// Parses the one value that the text starts with. It throws an Error if that is past a limit.
[[nodiscard]] ParsedJson parse_json(std::string_view text, JsonLimits limits,
                                    const TakeItem& take = {});

}  // namespace perftest
