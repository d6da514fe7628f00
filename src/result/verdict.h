#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/evidence.h"
#include "result/findings.h"
#include "util/error.h"

namespace perftest {

struct Verdict {
  // Without one, all that the run claims to have measured was measured, and it worked.
  std::optional<Error> failure;
  bool is_own_limit = false;       // The failure is only this side's concern.
  std::vector<std::string> flows;  // A sentence on each bad flow that the failure does not name.
  std::vector<Finding> findings;   // What the figures' reader must know, also after a good run.
};

// The one judgement of a run, for every tool and command. docs/verdict.md has its rules.
[[nodiscard]] Verdict judge(const Evidence& evidence);

}  // namespace perftest
