#pragma once

#include "parameters/option_table.h"

namespace perftest {

[[nodiscard]] OptionGroup gpu_options();

// perftest 5.6's --use_cuda takes no value, and means GPU 0.
[[nodiscard]] std::vector<std::string> with_gpu_named(std::vector<std::string> words);

}  // namespace perftest
