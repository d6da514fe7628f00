#include "parameters/help.h"

#include <fmt/core.h>

#include <sstream>

#include "parameters/options.h"

namespace perftest {
namespace {

constexpr std::size_t help_column = 32;
constexpr std::size_t line_width = 100;

std::string describe(const Option& option, Test test) {
  std::string line = option.letter == 0 ? fmt::format("      --{}", option.name)
                                        : fmt::format("  -{}, --{}", option.letter, option.name);
  if (!option.value.placeholder.empty()) line += fmt::format("=<{}>", option.value.placeholder);

  std::string help(test.raw && !option.raw_help.empty() ? option.raw_help : option.help);
  if (option.fallback != nullptr) help += fmt::format(" (default {})", option.fallback(test));
  if (option.scope == Scope::shared && !test.raw) help += " *";

  std::string text;
  std::istringstream words(help);
  bool full = line.size() >= help_column;
  for (std::string word; words >> word; full = false) {
    if (full || line.size() + word.size() >= line_width) text += std::exchange(line, "") + '\n';
    if (line.size() < help_column) line.resize(help_column, ' ');
    line += ' ' + word;
  }
  return text + line + '\n';
}

std::string verbs_usage(Test test) {
  return fmt::format(
      "Measures the {1} of RDMA {2} operations.\n\n"
      "Usage:\n"
      "  {0} [options]              wait for a client\n"
      "  {0} [options] <host>       measure against the server on <host>\n"
      "  {0} -d soft0 --loopback    try it on this machine, with no adapter\n",
      test.tool(), test.is_latency() ? "latency" : "bandwidth", name_in(verb_names, test.verb));
}

std::string raw_usage(Test test) {
  constexpr auto subjects = std::to_array<std::string_view>(
      {"the latency of raw Ethernet frames", "the bandwidth of raw Ethernet frames",
       "the latency of raw Ethernet frames within bursts", "how fast steering rules are created"});
  std::string text = fmt::format("Measures {}.\n\nUsage:\n", name_in(subjects, test.metric));
  const auto line = [&](std::string_view arguments) {
    text += fmt::format("  {} {}\n", test.tool(), arguments);
  };
  line(test.is_ping_pong() ? "-d <device> --server -E <client's MAC> [options]"
                           : "-d <device> --server [options]");
  if (test.moves_frames()) line("-d <device> --client -E <server's MAC> [options]");
  line("-d soft0 --loopback [options]");
  return text;
}

}  // namespace

std::string help_text(Test test) {
  std::string text = test.raw ? raw_usage(test) : verbs_usage(test);
  for (const OptionGroup& group : option_groups()) {
    std::string rows;
    for (const Option& option : group.options)
      if (option.is_offered_in(test)) rows += describe(option, test);
    if (!rows.empty()) text += fmt::format("\n{}:\n{}", group.title, rows);
  }
  if (!test.raw)
    return text +
           "\n* Typed on one side, it applies to both. A stock perftest needs it on both sides.\n";
  if (!test.moves_frames()) return text;
  return text +
         "\nThere is no control connection: give both sides the same size, headers and flows.\n";
}

std::string version_text() {
  return fmt::format("Version: {} (compatible; {} {})\n", compatible_version, PACKAGE_NAME,
                     PACKAGE_VERSION);
}

}  // namespace perftest
