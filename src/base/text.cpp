#include "base/text.h"

#include <algorithm>
#include <fstream>
#include <numeric>
#include <vector>

namespace perftest {
namespace {

// Edit distance, in which swapping two neighbours is one edit.
std::size_t keystrokes(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  auto above = row;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    const auto two_above = above;
    above = row;
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t change = from[i - 1] == to[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + change});
      if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
        row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::string printable(std::string_view text, std::size_t limit) {
  std::string safe(text.substr(0, limit));
  std::ranges::replace_if(safe, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  return safe;
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string_view nearest(std::string_view typed, std::span<const std::string_view> candidates) {
  constexpr std::size_t longest_compared = 64;
  return std::ranges::min(candidates, {}, [&](std::string_view candidate) {
    return std::pair(!candidate.starts_with(typed),
                     keystrokes(typed.substr(0, longest_compared), candidate));
  });
}

std::optional<std::string> first_line_of(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  if (!std::getline(file, line)) return std::nullopt;
  return line;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator)
      parts.emplace_back();
    else
      parts.back() += letter;
  }
  return parts;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

}  // namespace perftest
