#pragma once

#include "archive/tree.h"
#include "result/evidence.h"

namespace perftest {

// Of a run's document. What an earlier release did not save is worked out from what it did.
[[nodiscard]] Evidence evidence_in(const Tree& document);

}  // namespace perftest
