#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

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
  Figure lost;
  Figure mean_ns;
  Figure p50_ns;
  Figure p99_ns;
  Figure max_ns;
  bool partial = false;
  std::vector<Point> tail;    // one in x samples is above y nanoseconds
  std::vector<Point> series;  // seconds, and messages a second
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
};

// Such as "ib_write_bw RC, 4 QPs".
[[nodiscard]] std::string test_name(const SavedRun& run, bool both_directions);

}  // namespace perftest
