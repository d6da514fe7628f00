#pragma once

#include <gmock/gmock.h>

#include <sstream>
#include <string>
#include <vector>

#include "options/command_line.h"
#include "options/make_plan.h"
#include "util/error.h"
#include "workload/plan.h"

namespace perftest {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// From a line such as "ib_write_bw -s 8 host".
inline Options options_of(const std::string& line) {
  std::istringstream words(line);
  std::string tool;
  words >> tool;
  std::vector<std::string> arguments;
  for (std::string word; words >> word;) arguments.push_back(word);
  return parse_command_line(test_named(tool).value(), arguments);
}

inline Plan plan_of(const std::string& line, const Capabilities& capabilities = {}) {
  const Options options = options_of(line);
  return make_plan(options, options.side(), capabilities, std::nullopt);
}

inline StreamPlan stream_of(const std::string& line, const Capabilities& capabilities = {}) {
  return plan_of(line, capabilities).measured();
}

// The message and the remedy of the Error that it throws.
std::string refusal(const auto& action) {
  try {
    action();
  } catch (const Error& error) {
    return std::string(error.what()) + " | " + error.fix();
  }
  return "(accepted)";
}

}  // namespace perftest
