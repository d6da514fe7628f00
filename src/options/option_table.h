#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "options/help.h"
#include "options/value.h"
#include "workload/offer.h"

namespace perftest {

// A set of tools, and how a message names it.
struct Tools {
  bool (*contains)(Test) = [](Test) { return true; };
  std::string_view name = "every tool";
};

// What a tool does with an option that is not for it. Upstream perftest lets some pass.
enum class Elsewhere : std::uint8_t {
  refused,
  noted,     // It is ignored, with a line that says so.
  accepted,  // It asks for nothing that the tool does not do anyway.
};

// The kind of device that an option is for. Any other refuses it.
enum class Api : std::uint8_t { any, verbs, libfabric };

enum class Scope : std::uint8_t {
  local,    // It is never taken from the peer.
  shared,   // Given on one side, it applies to both.
  matched,  // It must be given on both sides, or on neither.
};

enum class Peer : std::uint8_t { any, ours };

// The most realistic device that the tests run an option on. docs/compatibility.md shows it.
enum class Level : std::uint8_t {
  built_in,  // This is soft0, or AF_PACKET on veth.
  real_kernel,
  mock,
  dry_run,  // It has no effect yet, so a run refuses it and the help leaves it out.
};

// What an option needs of the build. Without it, the option is refused and the help leaves it out.
struct Library {
  std::string_view name;
  bool is_present = true;
};

// Whether two runs that differ in a setting are two tests for `compare`, or repeats of one.
enum class Differences : std::uint8_t { make_another_test, are_incidental };

// One member of the "plan" in a result. A dot in the key nests it.
struct Setting {
  std::string_view key;
  SettingReader reader;  // An option that goes straight into the plan needs no reader.
  Differences differences = Differences::make_another_test;
};

// Another option that contradicts this one, and why.
struct Exclusion {
  std::string_view option;
  std::string_view reason;
};

// All that is known of one option. Parsing, checks, the help, the manual, the shell's completions,
// the peer's plan, the result and `compare` all read this row.
struct Option {
  std::string_view name;
  char letter = 0;
  Value value;
  std::string_view neutral;  // This value asks for nothing, so every tool and peer takes it.
  std::string (*fallback)(Test) = nullptr;  // This gives the default.
  Tools tools;
  Elsewhere elsewhere = Elsewhere::refused;
  Api api = Api::any;
  Scope scope = Scope::local;
  std::optional<Scope> raw_scope;  // This is set where the raw Ethernet tools differ.
  Peer peer = Peer::any;
  Level level = Level::built_in;
  Library library;
  std::string_view needs;  // It means nothing without this other option.
  std::vector<Exclusion> excludes;
  Setting setting;
  std::string_view help;
  std::string_view raw_help;  // This is set where the raw Ethernet tools differ.

  [[nodiscard]] Scope scope_in(Test test) const {
    return test.raw ? raw_scope.value_or(scope) : scope;
  }
  [[nodiscard]] bool is_offered_in(Test test) const {
    return tools.contains(test) && level != Level::dry_run && library.is_present;
  }
  [[nodiscard]] OptionHelp help_in(Test test) const;
  // An example is "--size (-s)".
  [[nodiscard]] std::string label() const;
  // Throws an Error that names the option and the text.
  void store(Options& options, std::string_view text) const;
  [[nodiscard]] std::optional<std::string> show(const Options& options) const;
  [[nodiscard]] bool is_in_effect(const Options& options) const;
};

// The inputs and outputs of a feature as it adds its part to the plan of one stream.
struct Planning {
  const Options& options;
  Side side;
  const Capabilities& capabilities;
  const Offer& own;
  const std::optional<Offer>& peer;  // There is none while a command line is checked alone.
  const Offer& agreed;               // It has the lower limits and larger alignments of the two.
  Plan& plan;
  StreamPlan& stream;

  [[nodiscard]] bool is_measured() const { return &stream == &plan.measured(); }
  // Tells the user how a value on the command line was adjusted.
  void note(bool is_needed, const std::string& change) const {
    if (is_needed && is_measured()) plan.changes.push_back(change);
  }
};

// Each file in options/features/ gives one of these. Any of the functions may be null.
struct Feature {
  std::string_view title;  // This is its heading in the help.
  std::vector<Option> options;
  std::vector<Setting> settings;  // These belong to no one option.
  // Refuses what is contradictory on the command line, beyond what the rows say.
  void (*check)(const Options&) = nullptr;
  // Applies defaults and adjustments. It may read what earlier features have planned.
  void (*plan)(const Planning&) = nullptr;
  // Runs once every feature has planned, and refuses what the device or the peer cannot do.
  void (*finish)(const Planning&) = nullptr;
};

// The features are in the order of the help, which is also the order of planning.
[[nodiscard]] std::span<const Feature> features();
[[nodiscard]] std::span<const Option* const> all_options();
[[nodiscard]] const Option* find_option(std::string_view name);

}  // namespace perftest
