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
  std::string name;  // in the document, which has its unit
  std::size_t runs = 0;
  Estimate estimate;
};

// Of each size and rate that has two whole runs or more.
[[nodiscard]] std::vector<RepeatedFigure> repeated_figures(const RunResult& record);
[[nodiscard]] std::string repeats_text(const RunResult& record);

}  // namespace perftest
