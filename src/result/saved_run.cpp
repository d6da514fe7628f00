#include "result/saved_run.h"

#include <fmt/format.h>

namespace perftest {

std::optional<double> mean_of(std::span<const Measurement* const> repeats, RowFigure figure) {
  double sum = 0;
  double count = 0;
  for (const Measurement* row : repeats) {
    if (row->partial || !figure(*row)) continue;
    sum += *figure(*row);
    ++count;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

std::string variant_of(const SavedRun& run, const Measurement& row) {
  if (row.search) return run.variant + "find_rate\n";
  return row.limit_per_second
             ? fmt::format("{}rate_limit={:.6g}\n", run.variant, *row.limit_per_second)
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
