#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/evidence.h"
#include "result/findings.h"
#include "util/error.h"

namespace perftest {

struct Verdict {
  // If this is empty, the run worked and measured all that it reports.
  std::optional<Error> failure;
  bool is_own_limit = false;       // The run only missed a limit that was set on this side.
  std::vector<std::string> flows;  // A sentence on each bad flow that the failure does not name.
  std::vector<Finding> findings;   // What the figures' reader must know, also after a good run.
};

// The one judgement of a run, for every tool and command. docs/verdict.md has its rules.
[[nodiscard]] Verdict judge(const Evidence& evidence);

}  // namespace perftest
