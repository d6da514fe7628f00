#include "options/manual/completions.h"

#include <fmt/format.h>

#include <vector>

#include "options/help.h"
#include "options/subcommands.h"
#include "util/text.h"

namespace perftest {
namespace {

// A branch of the shell's `case`.
struct Completed {
  std::vector<std::string> names;
  std::vector<OptionHelp> options;
  bool takes_interfaces = false;
  bool takes_host = false;
  bool takes_files = false;
};

std::vector<Completed> all_completed() {
  std::vector<Completed> all;
  for (const Test test : all_tests) {
    Completed& tool = all.emplace_back(
        Completed{.names = names_of(test), .takes_interfaces = test.raw, .takes_host = !test.raw});
    for (const HelpSection& section : sections_of(test))
      tool.options.insert(tool.options.end(), section.options.begin(), section.options.end());
  }
  for (const Subcommand& subcommand : subcommands())
    all.push_back({.names = {fmt::format("perftest-{}", subcommand.name)},
                   .options = subcommand.options().options,
                   .takes_host = subcommand.name == "suite",
                   .takes_files = subcommand.name == "compare" || subcommand.name == "report"});
  return all;
}

// "devices", "ports", "files", the choices in brackets, or "any".
std::string values_of(const OptionHelp& option, const Completed& command) {
  if (option.placeholder == "device") return command.takes_interfaces ? "ports" : "devices";
  if (option.placeholder == "file") return "files";
  if (option.placeholder.find('/') == std::string::npos) return "any";
  return '(' + join(split(option.placeholder, '/'), " ") + ')';
}

std::vector<std::string> spellings(const OptionHelp& option) {
  std::vector words{"--" + option.name};
  if (option.letter != 0) words.push_back({'-', option.letter});
  return words;
}

std::string bash_branch(const Completed& command) {
  std::string flags;
  std::string values;
  for (const OptionHelp& option : command.options) {
    for (const std::string& word : spellings(option)) {
      flags += ' ' + word;
      if (!option.placeholder.empty())
        values += fmt::format(" [{}]='{}'", word, values_of(option, command));
    }
  }
  const char* operand = command.takes_files ? "files" : "any";
  return fmt::format("      options='{}'\n      takes=({} )\n      operand={}", flags.substr(1),
                     values, command.takes_host ? "hosts" : operand);
}

std::string zsh_description(std::string_view help) {
  std::string text;
  for (const char letter : help.substr(0, help.find(". "))) {
    if (letter == '[' || letter == ']' || letter == ':') text += '\\';
    text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  }
  return text;
}

std::string zsh_branch(const Completed& command) {
  std::string text = "    _arguments -s";
  for (const OptionHelp& option : command.options) {
    for (const std::string& word : spellings(option)) {
      const bool is_flag = option.placeholder.empty();
      const char* joined = word.starts_with("--") ? "=" : "+";
      const std::string values = values_of(option, command);
      const std::string action = values.starts_with('(') ? values : "_perftest_" + values;
      text += fmt::format(
          " \\\n      '*{}{}[{}]{}'", word, is_flag ? "" : joined, zsh_description(option.text),
          is_flag ? "" : fmt::format(":{}:{}", zsh_description(option.placeholder), action));
    }
  }
  if (command.takes_files) return text + " \\\n      '*:file:_files'";
  return command.takes_host ? text + " \\\n      '::server:_hosts'" : text;
}

Blanks shell_blanks(std::string_view indent, std::string (*branch)(const Completed&)) {
  std::string names = "perftest";
  for (const Test test : all_tests) names += ' ' + join(names_of(test), " ");
  std::vector<std::string> commands;
  for (const Subcommand& subcommand : subcommands()) commands.emplace_back(subcommand.name);
  std::string cases;
  for (const Completed& command : all_completed()) {
    cases +=
        fmt::format("{0}{1})\n{2}\n{0}  ;;\n", indent, join(command.names, " | "), branch(command));
  }
  return {{"NAMES", names}, {"COMMANDS", join(commands, " ")}, {"CASES", cases}};
}

}  // namespace

Blanks bash_blanks() { return shell_blanks("    ", bash_branch); }
Blanks zsh_blanks() { return shell_blanks("  ", zsh_branch); }

}  // namespace perftest
