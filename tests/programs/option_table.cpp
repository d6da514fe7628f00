// Prints the tables that end docs/compatibility.md, from the option table.
#include "options/option_table.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <exception>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "options/upstream_names.h"
#include "util/text.h"

namespace perftest {
namespace {

const Option* option_for(const PerftestName& known) {
  const auto options = all_options();
  const auto found = std::ranges::find_if(options, [&](const Option* option) {
    return option->name == known.name || (known.letter != 0 && option->letter == known.letter);
  });
  return found == options.end() ? nullptr : *found;
}

std::string state_of(const PerftestName& known) {
  constexpr auto levels = name_table<Level>(
      {{Level::built_in, "Works. Run on `soft0`, or on an interface"},
       {Level::real_kernel, "Works. Run on Soft-RoCE or Soft-iWARP"},
       {Level::mock, "Works. Run only on a mock"},
       {Level::dry_run, "Passes `--dry-run`. A run is refused: it is not built"}});
  const Option* option = option_for(known);
  if (option == nullptr) return fmt::format("Refused: {}", why_unbuilt(known.name));
  if (option->help.empty() && option->level != Level::dry_run)
    return fmt::format("Ignored, with a line on stderr: it is only for {}", option->tools.name);
  if (option->help.starts_with("Has no effect"))
    return "Accepted: it switches off something that we never do";
  const std::string state(name_in(levels, option->level));
  return option->library.name.empty()
             ? state
             : fmt::format("{}. Refused without {}", state, option->library.name);
}

void print_table() {
  std::map<std::string, std::vector<std::string>, std::greater<>> by_state;
  for (const PerftestName& known : perftest_names())
    by_state[state_of(known)].push_back(
        known.letter == 0 ? fmt::format("`--{}`", known.name)
                          : fmt::format("`--{}` (`-{}`)", known.name, known.letter));
  fmt::print("| State | Options |\n| --- | --- |\n");
  for (const auto& [state, names] : by_state) fmt::print("| {} | {} |\n", state, join(names, ", "));
}

}  // namespace
}  // namespace perftest

int main() {
  try {
    perftest::print_table();
    return 0;
  } catch (const std::exception& problem) {
    static_cast<void>(std::fputs(problem.what(), stderr));
    return 1;
  }
}
