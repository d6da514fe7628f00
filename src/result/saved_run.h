#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "result/measurement.h"
#include "result/verdict.h"

// This file holds what `compare` and `report` keep of a run of perftest-ng or upstream perftest.
namespace perftest {

// One figure of a row.
using RowFigure = std::optional<double> (*)(const Measurement&);

namespace row_figure {
inline constexpr RowFigure bits_per_second = [](const Measurement& row) {
  return row.bits_per_second;
};
inline constexpr RowFigure messages_per_second = [](const Measurement& row) {
  return row.messages_per_second;
};
inline constexpr RowFigure lost_share = [](const Measurement& row) { return row.lost_share; };
inline constexpr RowFigure mean_ns = [](const Measurement& row) { return row.latency_ns.mean; };
inline constexpr RowFigure p50_ns = [](const Measurement& row) { return row.latency_ns.p50; };
inline constexpr RowFigure p99_ns = [](const Measurement& row) { return row.latency_ns.p99; };
}  // namespace row_figure

inline constexpr std::string_view perftest_caveat =
    "Some figures are from tables or --out_json. Where perftest printed them, t_max, t_stdev, the "
    "percentiles "
    "and the peak are computed differently from ours, and cannot be compared. With -b, or on UC "
    "and UD, "
    "its "
    "bandwidth may read high, and under -C its times are cycles.";

using Settings = std::map<std::string, std::string>;

struct SavedRun {
  std::string tool;
  std::string transport;
  std::uint64_t qps = 1;
  std::uint64_t threads = 1;
  std::optional<std::string> failure;
  bool is_from_perftest = false;
  std::string command;
  // Runs of one test with the same `variant` and `place` are repeats of each other.
  std::string variant;
  std::string place;  // This names the hosts and devices.
  Settings settings;
  std::optional<double> line_bits_per_second;
  std::vector<std::string> findings;
  std::vector<Measurement> rows;
  std::string started_at;
  // What the verdict says beside any failure, such as loss in a run that passes.
  std::vector<std::string> notes;

  void take(const Verdict& verdict) {
    if (verdict.failure) failure = verdict.failure->what();
    notes = verdict.flows;
    for (const Finding& finding : verdict.findings)
      if (finding.is_on_stderr) notes.push_back(finding.evidence);
  }
};

// Returns the mean over the complete rows that have the figure. Repeats combine in no other way.
[[nodiscard]] std::optional<double> mean_of(std::span<const Measurement* const> repeats,
                                            RowFigure figure);

// The run's variant with the row's rate limit added. Only rows that share it can be repeats.
[[nodiscard]] std::string variant_of(const SavedRun& run, const Measurement& row);

// Such as "ib_write_bw RC, 4 QPs".
[[nodiscard]] std::string test_name(const SavedRun& run, bool both_directions);

}  // namespace perftest
