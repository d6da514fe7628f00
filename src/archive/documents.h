#pragma once

#include "archive/archive.h"
#include "archive/outline.h"
#include "archive/tree.h"

namespace perftest {

// A run's document, with the verdict on it.
[[nodiscard]] SavedRun read_run(const Tree& document, Detail detail);

// Adds a run's, a suite's or a cluster's document. JSON that is none of them is passed over.
void read_document(const Outline& outline, Detail detail, Archive& archive);

}  // namespace perftest
