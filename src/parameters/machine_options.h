#pragma once

#include "parameters/option_table.h"

namespace perftest {

// The rows of the option table that concern this side's machine, and not the test.

[[nodiscard]] OptionGroup memory_options();
[[nodiscard]] OptionGroup placement_options();
// Those that --dry-run checks, and that a run refuses.
[[nodiscard]] OptionGroup planned_options();
// Those of perftest 5.6 whose verbs are gone.
[[nodiscard]] OptionGroup obsolete_options();

}  // namespace perftest
