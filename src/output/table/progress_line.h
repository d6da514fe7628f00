#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "workload/plan.h"

namespace perftest {

// How far a loop has come.
struct ProgressReading {
  std::size_t size_index = 0;
  double seconds = 0;
  std::uint64_t messages = 0;
  double messages_per_second = 0;  // This is the recent rate, not the mean of the run.
};

// A bar, the current figure and the time left, in at most `columns`.
[[nodiscard]] std::string progress_line(const Plan& plan, const ProgressReading& progress,
                                        std::size_t columns, bool coloured);

}  // namespace perftest
