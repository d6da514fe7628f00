#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "workload/requirement.h"
#include "workload/stream_plan.h"

namespace perftest {

enum class Format : std::uint8_t { table, json, csv };
enum class Figure : std::uint8_t { bandwidth, message_rate, latency };

inline constexpr auto format_names =
    name_table<Format>({{Format::table, "table"}, {Format::json, "json"}, {Format::csv, "csv"}});
inline constexpr auto figure_names = name_table<Figure>({{Figure::bandwidth, "bandwidth"},
                                                         {Figure::message_rate, "message_rate"},
                                                         {Figure::latency, "latency"}});

struct Control {
  std::optional<std::string> host;
  bool loopback = false;
  std::uint16_t tcp_port = 0;
  Duration timeout{};
  std::optional<std::string> source;
  bool ipv6 = false;
  bool also_ipv6 = false;  // A server listens on both families, because its GID may be IPv6.
  bool over_cm = false;
  bool connectionless = false;
  bool probes_client = false;  // The client must first show that its addresses are its own.
  Duration wait_before_release{};
};

struct Output {
  Format format = Format::table;
  std::optional<Figure> one_figure;
  std::optional<std::string> save_path;
  std::optional<std::string> perftest_json_path;
  bool details = false;
  bool summarises = false;  // Lines may follow the table, since no upstream script reads it.
  bool gigabits = false;
  bool peak = true;
  bool cycles = false;
  bool list_sorted = false;
  bool list_unsorted = false;
  bool both_directions = false;
  bool cpu_use = false;
  std::vector<std::string> counters;
  std::optional<double> least_bandwidth;
  std::optional<double> least_mpps;
  std::optional<Duration> interval;
  std::vector<Requirement> requirements;
};

// All that one side will do. Nothing changes it once it is made.
struct Plan {
  // The first stream is the one that the results describe. Any other runs beside all its rounds.
  std::vector<StreamPlan> streams;
  Control control;
  Output output;
  std::optional<double> line_bits_per_second;  // This is for one direction.
  bool realtime = false;
  std::optional<std::set<unsigned>> pinned_cpus;
  std::optional<unsigned> numa_node;
  // If the two ends spin on too few CPUs of one machine, this names them.
  std::optional<std::string> shared_cpus;
  std::vector<std::string> unavailable;  // Only --dry-run takes these options.
  std::vector<std::string> changes;      // Each says how a value on the command line was adjusted.
  std::string settings;  // This is the JSON object that results hold as their "plan".

  [[nodiscard]] const StreamPlan& measured() const { return streams.front(); }

  // How many threads of this side spin.
  [[nodiscard]] std::uint32_t busy_threads() const {
    std::uint32_t threads = 0;
    for (const StreamPlan& stream : streams)
      threads += stream.spins() ? stream.workload.threads : 0;
    return threads;
  }
};

}  // namespace perftest
