#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perftest {

// A JSON object, with the items of its `runs` or `pairs` set apart, so that no more than one of
// them need be a tree at a time.
struct Outline {
  std::size_t bytes = 0;
  std::string shell;  // the object, with that list empty
  std::vector<std::string_view> items;
};

// Of the object that the text starts with. Nothing if it has no end. Throws if it nests too deep.
[[nodiscard]] std::optional<Outline> outline_of(std::string_view text);

}  // namespace perftest
