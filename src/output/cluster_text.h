#pragma once

#include "output/cases.h"
#include "output/saved/cluster_document.h"

namespace perftest {

[[nodiscard]] std::string figure_text(const ClusterResult& record, double figure);

// Such as "node7 mlx5_0 (rank 7)".
[[nodiscard]] std::string name_of_rank(const ClusterResult& record, Rank rank);

// Adds the verdict's text and the bad hosts to `record`. Returns a case for each rank and for each
// bad path.
std::vector<CaseResult> pronounce(ClusterResult& record, const ClusterVerdict& verdict,
                                  const ClusterRules& rules);

// For incast and outcast: each pair's figure, the total and the fairness.
[[nodiscard]] std::string shares_text(const ClusterResult& record);

}  // namespace perftest
