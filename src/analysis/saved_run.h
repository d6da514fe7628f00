#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "result/verdict.h"

// What `compare` and `report` keep of a run, whether it was ours or perftest's.
namespace perftest {

struct Point {
  double x = 0;
  double y = 0;
};

// One flow or thread.
struct SavedPart {
  std::uint64_t number = 0;  // a flow's source port
  double figure = 0;         // the median in nanoseconds if it has one, or else its messages
  double lost = 0;
  bool is_time = false;
  bool is_good = true;
};

struct SavedRow {
  using Figure = std::optional<double>;

  std::uint64_t size_bytes = 0;
  bool both_directions = false;
  Figure load;
  Figure bits_per_second;
  Figure messages_per_second;
  Figure messages;
  Figure lost;
  Figure lost_share;
  Figure rate_limit;
  Figure mean_ns;
  Figure p50_ns;
  Figure p99_ns;
  Figure max_ns;
  bool partial = false;
  std::optional<bool> is_confirmed;  // Most logs do not say.
  std::vector<Point> tail;           // one in x samples is above y nanoseconds
  std::vector<Point> series;         // seconds, and messages a second
  std::vector<SavedPart> flows;
  std::vector<SavedPart> threads;
};

using Settings = std::map<std::string, std::string>;

struct SavedRun {
  std::string tool;
  std::string transport;
  std::uint64_t qps = 1;
  std::uint64_t threads = 1;
  std::optional<std::string> failure;
  bool is_from_perftest = false;
  std::string command;
  // Runs of one test that are alike in these two are repeats of each other.
  std::string variant;
  std::string place;  // its hosts and devices
  Settings settings;
  std::optional<double> line_bits_per_second;
  std::vector<std::string> findings;
  std::vector<SavedRow> rows;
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

// The one way in which repeats combine: the mean of the whole rows that have the figure.
[[nodiscard]] SavedRow::Figure mean_of(std::span<const SavedRow* const> repeats,
                                       SavedRow::Figure SavedRow::* figure);

// The run's variant with the row's rate limit added. Only rows that share it can be repeats.
[[nodiscard]] std::string variant_of(const SavedRun& run, const SavedRow& row);

// Such as "ib_write_bw RC, 4 QPs".
[[nodiscard]] std::string test_name(const SavedRun& run, bool both_directions);

}  // namespace perftest
