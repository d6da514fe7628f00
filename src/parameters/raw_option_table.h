#pragma once

#include "parameters/option_table.h"

namespace perftest {

// The rows of the option table that only the raw Ethernet tools have.

[[nodiscard]] OptionGroup address_options();
[[nodiscard]] OptionGroup frame_options();
[[nodiscard]] OptionGroup flow_options();
[[nodiscard]] OptionGroup rate_options();

}  // namespace perftest
