#pragma once

#include "output/table/table.h"

namespace perftest {

// What perftest's raw Ethernet tools print before their table: each rule, and each flow's headers.
void write_boxes(const Plan& plan, const Sink& sink);

}  // namespace perftest
