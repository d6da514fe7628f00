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

// What follows `perftest`.
struct Subcommand {
  std::string_view name;
  std::string_view purpose;
  std::string_view operands;  // as the usage shows them; empty if it takes none
  std::vector<OptionHelp> own_options;
  std::vector<std::string_view> tool_options;  // rows of the tools' table that it takes too

  [[nodiscard]] HelpSection options() const;
};

// What was typed after its name.
struct Invocation {
  std::map<std::string, std::vector<std::string>> own;
  Options options;
  std::vector<std::string> operands;

  [[nodiscard]] std::optional<std::string> text(const std::string& name) const {
    return own.contains(name) ? std::optional(own.at(name).back()) : std::nullopt;
  }

  // Each value, through `read`, whose Error gains the option's name.
  [[nodiscard]] auto every(const std::string& name, const auto& read) const {
    std::vector<decltype(read(name))> values;
    if (!own.contains(name)) return values;
    for (const std::string& typed : own.at(name)) {
      try {
        values.push_back(read(typed));
      } catch (const Error& problem) {
        throw Error("--" + name + " cannot be '" + printable(typed, longest_shown) + "'",
                    problem.what());
      }
    }
    return values;
  }

  // The last.
  template <class Value>
  [[nodiscard]] Value value(const std::string& name, Value fallback, const auto& read) const {
    const auto values = every(name, read);
    return values.empty() ? fallback : static_cast<Value>(values.back());
  }
};

[[nodiscard]] std::span<const Subcommand> subcommands();
// Throws, with the nearest name.
[[nodiscard]] const Subcommand& subcommand_named(std::string_view name);
[[nodiscard]] Invocation parse_subcommand(const Subcommand& subcommand,
                                          const std::vector<std::string>& arguments);

// From a percentage, with or without its sign.
[[nodiscard]] double read_share(std::string_view typed);
// The same, for one that may be 100 or more.
[[nodiscard]] double read_growth(std::string_view typed);

[[nodiscard]] std::string family_help_text();
[[nodiscard]] std::string help_text(const Subcommand& subcommand);

}  // namespace perftest
