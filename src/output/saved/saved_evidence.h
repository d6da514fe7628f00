#pragma once

#include <span>
#include <vector>

#include "result/evidence.h"
#include "util/json_tree.h"

namespace perftest {

// A row of a result file. The first release did not save all that the verdict needs, so the flags
// say what must be derived from the plan.
struct RowInFile {
  Measurement row;
  bool says_if_confirmed = true;
  bool says_if_overload_test = true;
  bool has_idle_direction = false;
};

[[nodiscard]] RowInFile read_row(const Tree& json, std::vector<FlowResult> flows);

// Builds the evidence of a result file, and fills in what `rows` lack.
[[nodiscard]] Evidence evidence_in(const Tree& document, std::span<RowInFile> rows);

}  // namespace perftest
