#pragma once

#include "parameters/options.h"

namespace perftest {

[[nodiscard]] OptionGroup gpu_options();

}  // namespace perftest
