#pragma once

#include "parameters/options.h"

namespace perftest {

// Rows of the option table for what perftest cannot measure.
[[nodiscard]] OptionGroup study_options();
[[nodiscard]] OptionGroup application_options();

}  // namespace perftest
