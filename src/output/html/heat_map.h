#pragma once

#include "output/saved/cluster_document.h"

namespace perftest {

// A section of the report: clients down, servers across, and the worst pairs in a table.
[[nodiscard]] std::string heat_map_html(const ClusterResult& record);

}  // namespace perftest
