#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "options/help.h"
#include "options/options.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {

// A subcommand of `perftest`, such as `serve`.
struct Subcommand {
  std::string_view name;
  std::string_view purpose;
  std::string_view operands;  // The usage shows this. It is empty if there are no operands.
  std::vector<OptionHelp> own_options;
  std::vector<std::string_view> tool_options;  // It also accepts these options of the tools.

  [[nodiscard]] HelpSection options() const;
};

// The arguments that were given after a subcommand's name.
struct Invocation {
  std::map<std::string, std::vector<std::string>> own;
  Options options;
  std::vector<std::string> operands;

  [[nodiscard]] std::optional<std::string> text(const std::string& name) const {
    return own.contains(name) ? std::optional(own.at(name).back()) : std::nullopt;
  }

  // Parses every value of an option with `read`, and adds the option's name to any Error.
  [[nodiscard]] auto every(const std::string& name, const auto& read) const {
    std::vector<decltype(read(name))> values;
    if (!own.contains(name)) return values;
    for (const std::string& given : own.at(name)) {
      try {
        values.push_back(read(given));
      } catch (const Error& problem) {
        throw Error("--" + name + " cannot be '" + printable(given, longest_shown) + "'",
                    problem.what());
      }
    }
    return values;
  }

  // Returns the last value given for an option, or `fallback`.
  template <class Value>
  [[nodiscard]] Value value(const std::string& name, Value fallback, const auto& read) const {
    const auto values = every(name, read);
    return values.empty() ? fallback : static_cast<Value>(values.back());
  }
};

[[nodiscard]] std::span<const Subcommand> subcommands();
// Throws for an unknown name, and suggests the nearest one.
[[nodiscard]] const Subcommand& subcommand_named(std::string_view name);
[[nodiscard]] Invocation parse_subcommand(const Subcommand& subcommand,
                                          const std::vector<std::string>& arguments);

// Parses a percentage, with or without "%", into a fraction.
[[nodiscard]] double read_share(std::string_view given);
// Parses a percentage that may be 100 or more into a fraction.
[[nodiscard]] double read_growth(std::string_view given);

[[nodiscard]] std::string family_help_text();
[[nodiscard]] std::string help_text(const Subcommand& subcommand);

}  // namespace perftest
