#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/measurement.h"
#include "workload/plan.h"

namespace perftest {

// Describes the figure and the limit if the row misses the requirement.
[[nodiscard]] std::optional<std::string> miss_of(const Requirement& requirement,
                                                 const Measurement& row, const Plan& plan);

// How much of the line this many of the row's messages take. Nothing if the line rate is unknown.
[[nodiscard]] std::optional<double> percent_of_line(const Measurement& row, double per_second,
                                                    const Plan& plan);

// The highest rates of any row.
struct BestRates {
  double bits_per_second = 0;
  double messages_per_second = 0;
};

// A sentence for each of -w and -y that these rates do not reach.
[[nodiscard]] std::vector<std::string> misses_of_floors(const Output& output, BestRates best);

}  // namespace perftest
