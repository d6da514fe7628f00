#pragma once

#include <optional>
#include <span>
#include <vector>

#include "result/bandwidth.h"

namespace perftest {

// A sum stays unknown until one of its parts is known.
template <class Number>
void add_known(std::optional<Number>& sum, const std::optional<Number>& more) {
  if (more) sum = sum ? *sum + *more : *more;
}

// Sums the threads' counts, and keeps the originals in the result's `threads`.
[[nodiscard]] SideCounts merge_counts(std::vector<SideCounts> threads);

// The total row of several threads. Rates come from the merged counts, if there are `rules`.
[[nodiscard]] std::optional<Measurement> merge_measurements(
    std::vector<Measurement> threads, const std::optional<BandwidthRules>& rules, SideCounts local,
    const SideCounts& remote);

// Adds `more` to `sum` bin by bin, and keeps only the bins that every series has.
void add_series(std::vector<std::uint64_t>& sum, std::span<const std::uint64_t> more,
                bool is_first);

}  // namespace perftest
