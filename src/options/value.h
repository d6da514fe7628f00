#pragma once

#include <fmt/format.h>

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "options/options.h"
#include "util/error.h"
#include "util/json.h"
#include "util/units.h"

namespace perftest {

// The part of a plan that has this type.
template <class Part>
[[nodiscard]] auto& part_of(auto& plan, auto& stream) {
  if constexpr (std::is_same_v<Part, Workload>)
    return stream.workload;
  else if constexpr (std::is_same_v<Part, Queues>)
    return stream.queues;
  else if constexpr (std::is_same_v<Part, Path>)
    return stream.path;
  else if constexpr (std::is_same_v<Part, MemoryPlan>)
    return stream.memory;
  else if constexpr (std::is_same_v<Part, Control>)
    return plan.control;
  else if constexpr (std::is_same_v<Part, Output>)
    return plan.output;
  else
    return plan;
}

// Reads one setting from a plan, for the result. Most are made from a pointer to a plan's member.
struct SettingReader {
  std::function<Json(const Plan&, const StreamPlan&)> read;
  bool is_of_stream = true;

  SettingReader() = default;
  // NOLINTBEGIN(*-explicit-constructor): rows are easier to read without the type's name.
  template <class Type, class Part>
  SettingReader(Type Part::* member)
      : read([member](const Plan& plan, const StreamPlan& stream) {
          return json_of(part_of<Part>(plan, stream).*member);
        }),
        is_of_stream(!std::is_same_v<Part, Control> && !std::is_same_v<Part, Output> &&
                     !std::is_same_v<Part, Plan>) {}
  SettingReader(Json (*of_stream)(const StreamPlan&))
      : read([of_stream](const Plan&, const StreamPlan& stream) { return of_stream(stream); }) {}
  SettingReader(Json (*of_run)(const Plan&))
      : read([of_run](const Plan& plan, const StreamPlan&) { return of_run(plan); }),
        is_of_stream(false) {}
  // NOLINTEND(*-explicit-constructor)
};

// How an option's text is parsed, and whether its value goes to `Options` or straight to the plan.
struct Value {
  std::string placeholder;                        // This is empty for a flag.
  std::string (*placeholder_in)(Test) = nullptr;  // This is set where the tools' choices differ.

  // A value that the planning code needs has a member of `Options`. `store` throws an Error that
  // says what is wrong with the text. `show` gives one spelling for each value, which `store` reads
  // back, or nothing if the option was not given.
  std::function<void(Options&, std::string_view)> store;
  std::function<std::optional<std::string>(const Options&)> show;

  // A value with no member is kept as text in `Options::others`, and is copied into the plan.
  std::function<std::string(std::string_view)> respell;
  std::function<void(std::string_view, Plan&, StreamPlan&)> apply;
  SettingReader applied;
};

inline constexpr std::int64_t int_max = std::numeric_limits<std::int32_t>::max();

struct Range {
  std::int64_t lowest;
  std::int64_t highest;
};

enum class Quantity : std::uint8_t { count, bytes };

[[nodiscard]] std::int64_t read_integer(std::string_view text, Range range, Quantity quantity);
[[nodiscard]] Duration read_seconds(std::string_view text, Duration least);
[[nodiscard]] std::string list_choices(std::span<const std::string_view> choices);
[[noreturn]] void refuse_choice(std::span<const std::string_view> choices);

template <class Enum, std::size_t Count>
[[nodiscard]] Enum read_choice(std::string_view text, const Names<Enum, Count>& names) {
  const auto value = value_named(names, text);
  if (!value) refuse_choice(all_names(names));
  return *value;
}

[[nodiscard]] Value flag(bool Options::* member);
[[nodiscard]] Value text(std::optional<std::string> Options::* member, std::string placeholder);
[[nodiscard]] Value seconds(std::optional<Duration> Options::* member, Duration least);
// These two overloads accept a value and ignore it.
[[nodiscard]] Value flag();
[[nodiscard]] Value integer(Range range, Quantity quantity = Quantity::count);

// These two overloads store the value straight in a member of the plan.
template <class Part>
  requires(!std::is_base_of_v<Part, Options>)
[[nodiscard]] Value flag(bool Part::* member) {
  Value value = flag();
  value.apply = [=](std::string_view, Plan& plan, StreamPlan& stream) {
    part_of<Part>(plan, stream).*member = true;
  };
  value.applied = member;
  return value;
}

template <std::integral Integer, class Part>
[[nodiscard]] Value integer(Integer Part::* member, Range range,
                            Quantity quantity = Quantity::count) {
  Value value = integer(range, quantity);
  value.apply = [=](std::string_view text, Plan& plan, StreamPlan& stream) {
    part_of<Part>(plan, stream).*member = static_cast<Integer>(read_integer(text, range, quantity));
  };
  value.applied = member;
  return value;
}

template <class Integer, class Part>
[[nodiscard]] Value integer(std::optional<Integer> Part::* member, Range range,
                            Quantity quantity = Quantity::count) {
  return {.placeholder = quantity == Quantity::bytes ? "bytes" : "n",
          .store =
              [=](Options& options, std::string_view given) {
                options.*member = static_cast<Integer>(read_integer(given, range, quantity));
              },
          .show = [=](const Options& options) -> std::optional<std::string> {
            if (const auto& value = options.*member) return std::to_string(*value);
            return std::nullopt;
          }};
}

template <class Enum, class Part, std::size_t Count>
[[nodiscard]] Value choice(std::optional<Enum> Part::* member, const Names<Enum, Count>& names) {
  return {.placeholder = list_choices(all_names(names)),
          .store = [=](Options& options,
                       std::string_view given) { options.*member = read_choice(given, names); },
          .show = [=](const Options& options) -> std::optional<std::string> {
            if (const auto& value = options.*member) return std::string(name_in(names, *value));
            return std::nullopt;
          }};
}

// `read` gives nothing for a text that is not what `expected` describes.
template <class Type, class Part>
[[nodiscard]] Value parsed(std::optional<Type> Part::* member, const char* placeholder,
                           const char* expected, auto read, auto write) {
  return {.placeholder = placeholder,
          .store =
              [=](Options& options, std::string_view given) {
                options.*member = read(given);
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
