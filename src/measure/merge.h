#pragma once

#include <optional>
#include <span>
#include <vector>

#include "measure/bandwidth_row.h"

namespace perftest {

// Several threads' tallies as one, which keeps them.
[[nodiscard]] Tally merge_tallies(std::vector<Tally> threads);

// The total row of several threads. Rates come from the merged tallies, if there are `rules`.
[[nodiscard]] std::optional<Row> merge_rows(std::vector<Row> threads,
                                            const std::optional<BandwidthRules>& rules, Tally local,
                                            const Tally& remote);

// Slot by slot, as far as all reach.
void add_series(std::vector<std::uint64_t>& sum, std::span<const std::uint64_t> more,
                bool is_first);

}  // namespace perftest
