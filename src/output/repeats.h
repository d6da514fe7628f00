#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/run_result.h"
#include "stats/confidence.h"

namespace perftest {

// One figure, over the runs of --repeat.
struct RepeatedFigure {
  std::uint32_t size_bytes = 0;
  std::optional<double> offered_rate;
  std::optional<double> loss_goal;
  std::string name;  // This is the figure's key in the result file, which includes its unit.
  std::size_t runs = 0;
  Estimate estimate;
};

// Returns the figures of each size and rate that has at least two complete runs.
[[nodiscard]] std::vector<RepeatedFigure> repeated_figures(const RunResult& record);
[[nodiscard]] std::string repeats_text(const RunResult& record);

}  // namespace perftest
