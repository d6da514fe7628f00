#pragma once

#include <array>
#include <string_view>

#include "result/measurement.h"
#include "workload/plan.h"

// A row's figures in the units that were asked for. What is unknown is 0, as in perftest's tables.
namespace perftest {

struct BandwidthFigures {
  BandwidthFigures(const Measurement& row, const Output& output);

  double peak;
  double average;
  double mpps;
  bool needs_more_digits;
};

// Converts a measured interval in ticks to a latency in microseconds or cycles.
[[nodiscard]] double in_latency_unit(const Latency& latency, double gap, const Output& output);
[[nodiscard]] std::string_view latency_unit(const Output& output);

// Returns the latency figures in the order of the table's columns.
[[nodiscard]] std::array<double, 7> latency_columns(const Latency& latency, const Output& output);

// What --output prints.
[[nodiscard]] double one_figure(const Measurement& row, const Output& output);

}  // namespace perftest
