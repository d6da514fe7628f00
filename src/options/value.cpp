#include "options/value.h"

#include <cmath>

namespace perftest {

std::int64_t read_integer(std::string_view text, Range range, Quantity quantity) {
  const bool bytes = quantity == Quantity::bytes;
  const auto number = bytes ? parse_bytes(text) : parse_number(text);
  if (!number)
    throw Error(bytes ? "not a size, such as 4096, 4k or 1.5M"
                      : "not a number, such as 100 or 1e6");
  if (*number < static_cast<double>(range.lowest) || *number > static_cast<double>(range.highest))
    throw Error(fmt::format("the range is {} to {}", range.lowest, range.highest));
  if (*number != std::floor(*number))
    throw Error(bytes ? "not a whole number of bytes" : "not a whole number");
  return static_cast<std::int64_t>(*number);
}

void refuse_choice(std::span<const std::string_view> choices) {
  throw Error("this build offers " + list_choices(choices));
}

Value flag() {
  return {.respell = [](std::string_view) { return std::string(); }};
}

Value integer(Range range, Quantity quantity) {
  return {.placeholder = quantity == Quantity::bytes ? "bytes" : "n",
          .respell = [=](std::string_view text) {
            return std::to_string(read_integer(text, range, quantity));
          }};
}

std::string list_choices(std::span<const std::string_view> choices) {
  std::string list;
  for (const std::string_view name : choices) list.append(list.empty() ? "" : "/").append(name);
  return list;
}

Value flag(bool Options::* member) {
  return {.store = [=](Options& options, std::string_view) { options.*member = true; },
          .show =
              [=](const Options& options) {
                return options.*member ? std::optional<std::string>("") : std::nullopt;
              }};
}

Value text(std::optional<std::string> Options::* member, std::string placeholder) {
  return {.placeholder = std::move(placeholder),
          .store =
              [=](Options& options, std::string_view given) {
                if (given.empty()) throw Error("it is empty");
                options.*member = std::string(given);
              },
          .show = [=](const Options& options) { return options.*member; }};
}

Duration read_seconds(std::string_view text, Duration least) {
  const auto amount = parse_seconds(text);
  if (!amount) throw Error("not a time, such as 5, 0.5 or 500ms");
  if (*amount < in_seconds(least) || *amount > int_max)
    throw Error(fmt::format("the range is {:g} to {} seconds", in_seconds(least), int_max));
  return std::chrono::round<Duration>(std::chrono::duration<double>(*amount));
}

Value seconds(std::optional<Duration> Options::* member, Duration least) {
  return {.placeholder = "seconds",
          .store = [=](Options& options,
                       std::string_view given) { options.*member = read_seconds(given, least); },
          .show = [=](const Options& options) -> std::optional<std::string> {
            if (const auto& value = options.*member) return fmt::format("{}", in_seconds(*value));
            return std::nullopt;
          }};
}

}  // namespace perftest
