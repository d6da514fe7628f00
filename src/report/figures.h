#pragma once

#include <array>
#include <string_view>

#include "parameters/plan.h"
#include "result/measurement.h"

// A row's figures in the units that were asked for. What is unknown is 0, as in perftest's tables.
namespace perftest {

struct NamedQuantile {
  std::string_view label;
  std::string_view key;
  Quantile quantile;
};

inline constexpr Quantile median{500'000};
inline constexpr Quantile p99{990'000};
inline constexpr Quantile p99_9{999'000};
inline constexpr auto reported_quantiles = std::to_array<NamedQuantile>({
    {"50%", "p50", median},
    {"90%", "p90", {900'000}},
    {"99%", "p99", p99},
    {"99.9%", "p99_9", p99_9},
    {"99.99%", "p99_99", {999'900}},
    {"99.999%", "p99_999", {999'990}},
});

struct BandwidthFigures {
  BandwidthFigures(const Measurement& row, const Output& output);

  double peak;
  double average;
  double mpps;
  bool needs_more_digits;
};

// Bytes per second in MiB/s, or in Gbit/s.
[[nodiscard]] double in_bandwidth_unit(double bytes_per_second, bool gigabits);

// A gap between readings as one sample, in microseconds or cycles.
[[nodiscard]] double in_latency_unit(const Latency& latency, double gap, const Output& output);
[[nodiscard]] std::string_view latency_unit(const Output& output);
[[nodiscard]] std::string_view name_of(LatencyKind kind);

// In the order of the table's columns.
[[nodiscard]] std::array<double, 7> latency_columns(const Latency& latency, const Output& output);

// What --output prints.
[[nodiscard]] double one_figure(const Measurement& row, const Output& output);

}  // namespace perftest
