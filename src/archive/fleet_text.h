#pragma once

#include "archive/cases.h"
#include "archive/cluster_document.h"

namespace perftest {

[[nodiscard]] std::string figure_text(const ClusterRecord& record, double figure);

// Such as "node7 mlx5_0 (rank 7)".
[[nodiscard]] std::string name_of_rank(const ClusterRecord& record, Rank rank);

// Completes the record with its verdict, in words, and its bad hosts. It gives a case for each rank
// and for each bad path.
std::vector<CaseResult> pronounce(ClusterRecord& record, const FleetVerdict& verdict,
                                  const FleetRules& rules);

// For incast and outcast: each pair's figure, the total and the fairness.
[[nodiscard]] std::string shares_text(const ClusterRecord& record);

}  // namespace perftest
