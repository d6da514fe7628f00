#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "parameters/options.h"
#include "util/error.h"
#include "util/units.h"

namespace perftest {

// How an option's text becomes a member of the request, and back.
struct Value {
  std::string placeholder;  // empty for a flag
  // Throws an Error that says what is wrong with the text.
  std::function<void(Options&, std::string_view)> store;
  // One spelling for each value, which `store` reads back. Nothing if it was not typed.
  std::function<std::optional<std::string>(const Options&)> show;
  std::string (*placeholder_in)(Test) = nullptr;  // It is set where the tools' choices differ.
};

inline constexpr std::int64_t int_max = std::numeric_limits<std::int32_t>::max();

struct Range {
  std::int64_t lowest;
  std::int64_t highest;
};

enum class Quantity : std::uint8_t { count, bytes };

[[nodiscard]] std::int64_t read_integer(std::string_view text, Range range, Quantity quantity);
[[nodiscard]] Duration read_seconds(std::string_view text, Duration least);
[[nodiscard]] std::size_t read_choice(std::string_view text,
                                      std::span<const std::string_view> choices);
[[nodiscard]] std::string list_choices(std::span<const std::string_view> choices);

[[nodiscard]] Value flag(bool Options::* member);
[[nodiscard]] Value text(std::optional<std::string> Options::* member, std::string placeholder);
[[nodiscard]] Value seconds(std::optional<Duration> Options::* member, Duration least);

template <class Integer, class Part>
[[nodiscard]] Value integer(std::optional<Integer> Part::* member, Range range,
                            Quantity quantity = Quantity::count) {
  return {.placeholder = quantity == Quantity::bytes ? "bytes" : "n",
          .store =
              [=](Options& options, std::string_view typed) {
                options.*member = static_cast<Integer>(read_integer(typed, range, quantity));
              },
          .show = [=](const Options& options) -> std::optional<std::string> {
            if (const auto& value = options.*member) return std::to_string(*value);
            return std::nullopt;
          }};
}

// `names` are in the order of the enumeration.
template <class Enum, class Part>
[[nodiscard]] Value choice(std::optional<Enum> Part::* member,
                           std::span<const std::string_view> names) {
  return {.placeholder = list_choices(names),
          .store =
              [=](Options& options, std::string_view typed) {
                options.*member = static_cast<Enum>(read_choice(typed, names));
              },
          .show = [=](const Options& options) -> std::optional<std::string> {
            if (const auto& value = options.*member)
              return std::string(names[static_cast<std::size_t>(*value)]);
            return std::nullopt;
          }};
}

// `read` gives nothing for a text that is not what `expected` describes.
template <class Type, class Part>
[[nodiscard]] Value parsed(std::optional<Type> Part::* member, const char* placeholder,
                           const char* expected, auto read, auto write) {
  return {.placeholder = placeholder,
          .store =
              [=](Options& options, std::string_view typed) {
                options.*member = read(typed);
                if (!(options.*member)) throw Error(expected);
              },
          .show = [=](const Options& options) -> std::optional<std::string> {
            if (const auto& value = options.*member) return write(*value);
            return std::nullopt;
          }};
}

// `least` itself is allowed.
template <class Part>
[[nodiscard]] Value real(std::optional<double> Part::* member, const char* placeholder,
                         double least, const char* expected) {
  const auto read = [least](std::string_view text) {
    const auto number = parse_number(text);
    return number >= least ? number : std::nullopt;
  };
  return parsed(member, placeholder, expected, read,
                [](double value) { return fmt::format("{}", value); });
}

}  // namespace perftest
