#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "stats/ticks.h"
#include "util/names.h"

namespace perftest {

enum class LatencyKind : std::uint8_t { half_round_trip, round_trip, from_due };

inline constexpr auto latency_kind_names =
    name_table<LatencyKind>({{LatencyKind::half_round_trip, "half-round-trip"},
                             {LatencyKind::round_trip, "round-trip"},
                             {LatencyKind::from_due, "from-due"}});

struct Latency {
  LatencyKind kind = LatencyKind::round_trip;
  TickRate rate;
  Distribution samples;             // These are whole round trips, in ticks.
  std::vector<std::uint64_t> kept;  // These are the samples in time order, if requested.
  std::uint64_t left_out = 0;       // These samples fell in the warm-up or a margin.

  [[nodiscard]] double samples_per_round_trip() const {
    return kind == LatencyKind::half_round_trip ? 2 : 1;
  }
  [[nodiscard]] double cycles(double gap) const { return gap / samples_per_round_trip(); }
  [[nodiscard]] double nanoseconds(double gap) const { return cycles(gap) / rate.per_second * 1e9; }
};

// These are in nanoseconds. A log of upstream perftest gives only some of them.
struct LatencyFigures {
  std::optional<double> min;
  std::optional<double> mean;
  std::optional<double> stdev;
  std::optional<double> p50;
  std::optional<double> p90;
  std::optional<double> p99;
  std::optional<double> p99_9;
  std::optional<double> p99_99;
  std::optional<double> p99_999;
  std::optional<double> max;
};

struct NamedQuantile {
  std::string_view label;
  std::string_view key;
  Quantile quantile;
  std::optional<double> LatencyFigures::* figure;
};

inline constexpr Quantile p50{500'000};
inline constexpr Quantile p99{990'000};
inline constexpr Quantile p99_9{999'000};
inline constexpr auto reported_quantiles = std::to_array<NamedQuantile>({
    {"50%", "p50", p50, &LatencyFigures::p50},
    {"90%", "p90", {900'000}, &LatencyFigures::p90},
    {"99%", "p99", p99, &LatencyFigures::p99},
    {"99.9%", "p99_9", p99_9, &LatencyFigures::p99_9},
    {"99.99%", "p99_99", {999'900}, &LatencyFigures::p99_99},
    {"99.999%", "p99_999", {999'990}, &LatencyFigures::p99_999},
});

// The samples may be those of one flow, in the latency's ticks.
[[nodiscard]] inline LatencyFigures figures_of(const Distribution& samples,
                                               const Latency& latency) {
  LatencyFigures figures{.min = latency.nanoseconds(static_cast<double>(samples.min())),
                         .mean = latency.nanoseconds(samples.mean()),
                         .stdev = latency.nanoseconds(samples.deviation()),
                         .max = latency.nanoseconds(static_cast<double>(samples.max()))};
  for (const NamedQuantile& named : reported_quantiles)
    figures.*named.figure = latency.nanoseconds(samples.at(named.quantile));
  return figures;
}

}  // namespace perftest
