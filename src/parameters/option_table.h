#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "parameters/help.h"
#include "parameters/value.h"

namespace perftest {

// A set of tools, and how a message names it.
struct Tools {
  bool (*contains)(Test) = [](Test) { return true; };
  std::string_view name = "every tool";
};

// What a tool does with an option that is not for it. perftest lets some pass.
enum class Elsewhere : std::uint8_t {
  refused,
  refused_above_zero,
  refused_above_one,
  noted,     // ignored, with a line that says so
  accepted,  // it asks for nothing that the tool does not do
};

enum class Scope : std::uint8_t {
  local,    // never taken from the peer
  shared,   // typed on one side, it applies to both
  matched,  // it must be typed on both, or on neither
};

// The most real thing that the tests run an option on. docs/compatibility.md shows it.
enum class Level : std::uint8_t {
  built_in,  // soft0, or AF_PACKET on veth
  real_kernel,
  stand_in,
  dry_run,  // it has no effect yet, so a run refuses it and the help leaves it out
};

// What an option needs of the build. Without it, the option is refused and the help leaves it out.
struct Library {
  std::string_view name;
  bool is_present = true;
};

struct Option {
  std::string_view name;
  char letter = 0;
  Value value;
  Tools tools;
  Elsewhere elsewhere = Elsewhere::refused;
  Scope scope = Scope::local;
  Level level = Level::built_in;
  Library needs;
  std::string_view help;
  std::string_view raw_help;                // where it differs in the raw Ethernet tools
  std::string (*fallback)(Test) = nullptr;  // the default, for the help

  [[nodiscard]] bool is_offered_in(Test test) const {
    return tools.contains(test) && level != Level::dry_run && needs.is_present;
  }
  // The help, with the default.
  [[nodiscard]] OptionHelp help_in(Test test) const;
  // Such as "--size (-s)".
  [[nodiscard]] std::string label() const;
  // Throws an Error that names the option and the text.
  void store(Options& options, std::string_view typed) const;
};

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
};

[[nodiscard]] std::span<const OptionGroup> option_groups();
[[nodiscard]] std::span<const Option* const> all_options();
[[nodiscard]] const Option* find_option(std::string_view name);

}  // namespace perftest
