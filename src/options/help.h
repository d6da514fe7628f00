#pragma once

#include <string>
#include <vector>

#include "workload/test.h"

namespace perftest {

// An option as --help, the manual and the completions show it.
struct OptionHelp {
  std::string name;
  char letter = 0;
  std::string placeholder;  // empty for a flag
  std::string text;
};

struct HelpSection {
  std::string title;
  std::vector<OptionHelp> options;
};

struct Usage {
  std::string arguments;
  std::string purpose;
};

// Such as "the latency of RDMA send operations".
[[nodiscard]] std::string subject_of(Test test);
[[nodiscard]] std::vector<Usage> usages_of(Test test);
[[nodiscard]] std::vector<HelpSection> sections_of(Test test);
[[nodiscard]] std::string help_text(const HelpSection& section);
[[nodiscard]] std::string help_text(Test test);
[[nodiscard]] std::string version_text();

}  // namespace perftest
