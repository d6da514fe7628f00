#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perftest {

// An error message quotes at most this many characters of bad input.
inline constexpr std::size_t longest_shown = 60;

// Makes untrusted text safe for a terminal: cuts it to `limit`, and replaces all but printable
// ASCII with '?'.
[[nodiscard]] std::string printable(std::string_view text, std::size_t limit = 500);

[[nodiscard]] std::string join(std::span<const std::string> parts, std::string_view separator);

// Returns a candidate that begins with `given`, or else the closest one by edit distance.
[[nodiscard]] std::string_view nearest(std::string_view given,
                                       std::span<const std::string_view> candidates);

// The first line of a small system file, if it can be read.
[[nodiscard]] std::optional<std::string> first_line_of(const std::string& path);

// The result includes empty parts.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
// Splits the text at white space.
[[nodiscard]] std::vector<std::string_view> words_of(std::string_view text);
[[nodiscard]] inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
// Such as "1 round" and "2 rounds".
[[nodiscard]] std::string counted(auto count, std::string_view noun) {
  return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

// One row for `in_columns`, which pads each column to its widest cell and shows empty cells as "-".
using Cells = std::vector<std::string>;
[[nodiscard]] std::string in_columns(const std::vector<Cells>& rows);
[[nodiscard]] std::string lower_case(std::string_view text);

[[nodiscard]] std::string listed(const auto& numbers, std::string_view separator) {
  std::vector<std::string> parts;
  parts.reserve(numbers.size());
  for (const auto number : numbers) parts.push_back(std::to_string(number));
  return join(parts, separator);
}

}  // namespace perftest
