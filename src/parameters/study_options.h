#pragma once

#include "parameters/option_table.h"

namespace perftest {

// Rows of the option table for what perftest cannot measure.
[[nodiscard]] OptionGroup study_options();
[[nodiscard]] OptionGroup application_options();

}  // namespace perftest
