#include "analysis/saved_run.h"

#include <fmt/format.h>

namespace perftest {

SavedRow::Figure mean_of(std::span<const SavedRow* const> repeats,
                         SavedRow::Figure SavedRow::* figure) {
  double sum = 0;
  double count = 0;
  for (const SavedRow* row : repeats) {
    if (row->partial || !(row->*figure)) continue;
    sum += *(row->*figure);
    ++count;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

std::string variant_of(const SavedRun& run, const SavedRow& row) {
  return row.rate_limit ? fmt::format("{}rate_limit={:.6g}\n", run.variant, *row.rate_limit)
                        : run.variant;
}

std::string test_name(const SavedRun& run, bool both_directions) {
  std::string name = run.transport.empty() ? run.tool : run.tool + ' ' + run.transport;
  if (both_directions) name += ", both ways";
  if (run.qps != 1) name += fmt::format(", {} QPs", run.qps);
  if (run.threads != 1) name += fmt::format(", {} threads", run.threads);
  return name;
}

}  // namespace perftest
