#pragma once

#include "analysis/evidence.h"
#include "archive/tree.h"

namespace perftest {

// Of a run's document. What an earlier release did not save is worked out from what it did.
[[nodiscard]] Evidence evidence_in(const Tree& document);

}  // namespace perftest
