#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options/subcommands.h"

namespace perftest {

struct SuiteCase {
  std::string line;  // This is the command line as the suite wrote it.
  Test test;
  std::vector<std::string> arguments;  // The suite's own options come first, then the case's.
  std::size_t number = 0;              // This is the line number in the suite.
  std::optional<std::string> refusal;  // It says why the suite's options rule out a built-in case.
};

struct SuitePlan {
  std::string name;
  std::vector<SuiteCase> cases;
  std::optional<std::string> junit_path;
  std::optional<std::string> save_path;
  bool only_lists = false;
};

// Splits a command line into words. It follows a shell's quotes and comments, but expands nothing.
[[nodiscard]] std::vector<std::string> split_command(std::string_view line);

// Every case has been checked, as by --dry-run.
[[nodiscard]] SuitePlan plan_suite(const Invocation& invocation);

}  // namespace perftest
