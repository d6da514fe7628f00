#include "options/help.h"

#include <fmt/format.h>

#include <sstream>
#include <utility>

#include "options/option_table.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

constexpr std::size_t help_column = 32;
constexpr std::size_t line_width = 100;

std::string describe(const OptionHelp& option) {
  std::string line = option.letter == 0 ? fmt::format("      --{}", option.name)
                                        : fmt::format("  -{}, --{}", option.letter, option.name);
  if (!option.placeholder.empty()) line += fmt::format("=<{}>", option.placeholder);

  std::string text;
  std::istringstream words(option.text);
  bool full = line.size() >= help_column;
  for (std::string word; words >> word; full = false) {
    if (full || line.size() + word.size() >= line_width) text += std::exchange(line, "") + '\n';
    if (line.size() < help_column) line.resize(help_column, ' ');
    line += ' ' + word;
  }
  return text + line + '\n';
}

}  // namespace

std::string subject_of(Test test) {
  constexpr auto of_frames = name_table<Metric>(
      {{Metric::latency, "the latency of raw Ethernet frames"},
       {Metric::bandwidth, "the bandwidth of raw Ethernet frames"},
       {Metric::burst_latency, "the latency of raw Ethernet frames within bursts"},
       {Metric::rule_rate, "how fast steering rules are created and deleted"}});
  if (test.raw) return std::string(name_in(of_frames, test.metric));
  return fmt::format("the {} of RDMA {} operations", test.is_latency() ? "latency" : "bandwidth",
                     name_in(verb_names, test.verb));
}

std::vector<Usage> usages_of(Test test) {
  if (test.metric == Metric::rule_rate)
    return {{"-d <device> [options]"}, {"-d soft0 --loopback [options]"}};
  std::vector<Usage> usages{{"[options]", "wait for a client"},
                            {"[options] <host>", "measure against the server on <host>"},
                            {"-d soft0 --loopback", "try it on this machine, with no adapter"}};
  if (!test.raw) return usages;
  usages.push_back({test.is_ping_pong() ? "-d <device> --server -E <client's MAC> [options]"
                                        : "-d <device> --server [options]"});
  usages.push_back({"-d <device> --client -E <server's MAC> [options]"});
  return usages;
}

std::vector<HelpSection> sections_of(Test test) {
  std::vector<HelpSection> sections;
  for (const Feature& feature : features()) {
    HelpSection section{.title = std::string(feature.title)};
    for (const Option& option : feature.options)
      if (option.is_offered_in(test)) section.options.push_back(option.help_in(test));
    if (!section.options.empty()) sections.push_back(std::move(section));
  }
  return sections;
}

std::string help_text(const HelpSection& section) {
  std::string text = fmt::format("\n{}:\n", section.title);
  for (const OptionHelp& option : section.options) text += describe(option);
  return text;
}

std::string help_text(Test test) {
  std::string text = fmt::format("Measures {}.\n\nUsage:\n", subject_of(test));
  for (const auto& [arguments, purpose] : usages_of(test))
    text +=
        fmt::format("  {} {:<{}}{}\n", test.tool(), arguments, purpose.empty() ? 1 : 23, purpose);
  for (const HelpSection& section : sections_of(test)) text += help_text(section);
  if (!test.raw)
    return text +
           "\n* If you give this option on one side, it applies to both. Against upstream "
           "perftest,\n"
           "  give it on both sides. An option that upstream lacks needs perftest-ng on both.\n";
  if (!test.moves_frames()) return text;
  return text +
         "\n* If you give this option on one side, it applies to both. With --client and --server\n"
         "  there is no control connection, so give it on both sides.\n";
}

std::string version_text() {
  return fmt::format("Version: {} (compatible; {} {})\n", defaults::compatible_version,
                     PACKAGE_NAME, PACKAGE_VERSION);
}

}  // namespace perftest
