#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options/subcommands.h"

namespace perftest {

struct SuiteCase {
  std::string line;  // as it was written
  Test test;
  std::vector<std::string> arguments;  // the suite's own options, and then the line's
  std::size_t number = 0;              // of its line
  std::optional<std::string> refusal;  // of a built-in case that those options rule out
};

struct SuitePlan {
  std::string name;
  std::vector<SuiteCase> cases;
  std::optional<std::string> junit_path;
  std::optional<std::string> save_path;
  bool only_lists = false;
};

// A line's words, with a shell's quotes and comments and nothing else of a shell.
[[nodiscard]] std::vector<std::string> split_command(std::string_view line);

// Every case has been checked, as by --dry-run.
[[nodiscard]] SuitePlan plan_suite(const Invocation& invocation);

}  // namespace perftest
