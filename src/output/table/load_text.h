#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "result/measurement.h"
#include "workload/plan.h"

namespace perftest {

// The table of --load.
[[nodiscard]] std::string load_heading(const Output& output);
[[nodiscard]] std::string load_line(const Measurement& row, const Output& output);

// Lines under a row, for --timestamps and --background.
[[nodiscard]] std::string row_additions(const Measurement& row, const Output& output);

// For --details: the load, the worst interval, and each thread and queue pair.
[[nodiscard]] std::string run_details(const Measurement& row, const Plan& plan);

// What happened since the last line of --interval.
struct Stretch {
  double ends_at = 0;  // This is in seconds.
  double messages_per_second = 0;
  std::uint32_t size_bytes = 0;
  std::span<const std::uint64_t> counts;  // These are the buckets of a `LiveHistogram`.
  TickRate rate;
};

[[nodiscard]] std::string interval_line(const Stretch& stretch, const Plan& plan);

}  // namespace perftest
