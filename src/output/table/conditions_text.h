#pragma once

#include <string>
#include <vector>

#include "result/findings.h"
#include "result/run_result.h"

namespace perftest {

// Returns the findings of both ends and of the run itself.
[[nodiscard]] std::vector<Finding> findings_of(const RunResult& record);

// Such as "16 GT/s x16", or nothing.
[[nodiscard]] std::string show_pcie(Conditions::Figure gigatransfers, Conditions::Figure lanes);

// The end of --details: each end's conditions, and the findings.
[[nodiscard]] std::string conditions_text(const RunResult& record);

}  // namespace perftest
