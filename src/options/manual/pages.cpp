#include "options/manual/pages.h"

#include <fmt/format.h>

#include <cctype>
#include <utility>

#include "options/help.h"
#include "options/subcommands.h"
#include "util/text.h"

namespace perftest {
namespace {

// Escapes text for roff, so that options can be copied and a leading full stop is not a request.
std::string roff(std::string_view text) {
  const std::map<char, std::string_view> escapes{
      {'-', "\\-"}, {'\\', "\\e"}, {'\'', "\\(aq"}, {'^', "\\(ha"}};
  std::string safe = text.starts_with('.') ? "\\&" : "";
  for (const char& letter : text)
    safe += escapes.contains(letter) ? escapes.at(letter) : std::string_view(&letter, 1);
  return safe;
}

// A line ends at a sentence's end, or before it grows long.
std::string paragraph(const std::string& text) {
  constexpr std::size_t longest_line = 78;
  std::string lines;
  std::string line;
  for (const std::string& word : split(text, ' ')) {
    if (line.ends_with('.') || line.size() + roff(word).size() > longest_line)
      lines += std::exchange(line, "") + '\n';
    line += (line.empty() ? "" : " ") + roff(word);
  }
  return lines + line + '\n';
}

std::string option_list(const std::vector<OptionHelp>& options) {
  std::string text;
  for (const OptionHelp& option : options) {
    text += ".TP\n";
    if (option.letter != 0) text += fmt::format("\\fB\\-{}\\fR, ", option.letter);
    text += fmt::format("\\fB\\-\\-{}\\fR", roff(option.name));
    if (!option.placeholder.empty()) text += fmt::format("=\\fI{}\\fR", roff(option.placeholder));
    text += '\n' + paragraph(option.text);
  }
  return text;
}

Blanks tool_blanks(const std::string& name, Test test) {
  std::vector<std::string> lines;
  for (const Usage& usage : usages_of(test))
    lines.push_back(fmt::format(".B {}\n{}\n", name, roff(usage.arguments)));
  std::string options;
  for (const HelpSection& section : sections_of(test))
    options += fmt::format(".SS {}\n{}", section.title, option_list(section.options));
  const char* columns = test.is_latency() ? "@@latency@@" : "@@bandwidth@@";
  const char* sample = test.fetches() ? "a whole round trip" : "half a round trip";
  const char* example =
      test.is_latency() ? "\\-n 10000 \\-\\-details" : "\\-D 2 \\-\\-report_gbits";
  const bool creates_rules = test.metric == Metric::rule_rate;
  const char* two_hosts = test.raw ? "@@raw_example@@" : "@@verbs_example@@";
  return {{"SUBJECT", subject_of(test)},
          {"SYNOPSIS", join(lines, ".br\n")},
          {"OPTIONS", options},
          {"FAMILY", test.raw ? "@@raw@@" : "@@verbs@@"},
          {"COLUMNS", creates_rules ? "@@rules@@" : columns},
          {"SAMPLE", sample},
          {"EXAMPLE", example},
          {"LIMIT", test.is_latency() ? "median<20ms" : "bandwidth>=1Mbit/s"},
          {"ADAPTER_EXAMPLE", creates_rules ? "@@rules_example@@" : two_hosts}};
}

Blanks family_blanks() {
  std::string tools;
  for (const Test test : all_tests)
    for (const std::string& name : names_of(test))
      tools += fmt::format(".TP\n.BR {} (1)\nMeasures {}.\n", name, subject_of(test));
  std::string commands;
  for (const Subcommand& subcommand : subcommands())
    commands += fmt::format(".SS perftest {}{}{}\n{}{}", subcommand.name,
                            subcommand.operands.empty() ? "" : " ", roff(subcommand.operands),
                            paragraph(std::string(subcommand.purpose) + '.'),
                            option_list(subcommand.options().options));
  return {{"TOOLS", tools}, {"COMMANDS", commands}};
}

}  // namespace

Blanks page_blanks(const std::string& name) {
  const auto test = test_named(name);
  Blanks blanks = test ? tool_blanks(name, *test) : family_blanks();
  blanks["NAME"] = name;
  std::string& title = blanks["TITLE"];
  for (const char letter : name) title += static_cast<char>(std::toupper(letter));
  return blanks;
}

}  // namespace perftest
