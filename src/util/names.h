#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace perftest {

// The text for each value of an enumeration. Each row names its value, so no order matters.
template <class Enum, std::size_t Count>
using Names = std::array<std::pair<Enum, std::string_view>, Count>;

template <class Enum, std::size_t Count>
[[nodiscard]] constexpr Names<Enum, Count> name_table(
    const std::pair<Enum, std::string_view> (&rows)[Count]) {  // NOLINT(*-avoid-c-arrays)
  return std::to_array(rows);
}

template <class Enum, std::size_t Count>
[[nodiscard]] constexpr std::string_view name_in(const Names<Enum, Count>& names, Enum value) {
  for (const auto& [each, name] : names)
    if (each == value) return name;
  return "unknown";
}

template <class Enum, std::size_t Count>
[[nodiscard]] constexpr std::optional<Enum> value_named(const Names<Enum, Count>& names,
                                                        std::string_view text) {
  for (const auto& [value, name] : names)
    if (name == text) return value;
  return std::nullopt;
}

template <class Enum, std::size_t Count>
[[nodiscard]] std::vector<std::string_view> all_names(const Names<Enum, Count>& names) {
  std::vector<std::string_view> texts(Count);
  std::ranges::transform(names, texts.begin(), &std::pair<Enum, std::string_view>::second);
  return texts;
}

}  // namespace perftest
