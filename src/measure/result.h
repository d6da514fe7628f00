#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "measure/flows.h"
#include "measure/ticks.h"

namespace perftest {

// Messages counted over a stretch of time, in one direction.
struct Window {
  std::uint64_t messages = 0;
  double opened_at = 0;  // seconds after the agreed start
  double seconds = 0;
  double peak_per_second = 0;
  std::optional<double> second_port_share;  // of the messages, with --report-per-port

  [[nodiscard]] double per_second() const { return static_cast<double>(messages) / seconds; }
};

// One end's view of one direction.
struct Count {
  std::uint64_t total = 0;  // margins included
  std::optional<Window> window;
};

// What one side tells the other after a round. What it did not do, or does not say, is absent.
struct Tally {
  std::uint32_t size_bytes = 0;
  std::optional<Count> sent;
  std::optional<Count> received;
  std::optional<std::uint64_t> pings_lost;
  bool partial = false;
  std::optional<Strays> strays;
  std::vector<FlowCount> flows;  // as they were received
};

enum class LatencyKind : std::uint8_t { half_round_trip, round_trip };

struct Latency {
  LatencyKind kind = LatencyKind::round_trip;
  TickRate rate;
  Distribution gaps;                // whole round trips, in ticks
  std::vector<std::uint64_t> kept;  // the same in time order, where they were asked for
  std::uint64_t left_out = 0;       // as warm-up or margin

  [[nodiscard]] double samples_per_gap() const {
    return kind == LatencyKind::half_round_trip ? 2 : 1;
  }
  [[nodiscard]] double cycles(double gap) const { return gap / samples_per_gap(); }
  [[nodiscard]] double nanoseconds(double gap) const { return cycles(gap) / rate.per_second * 1e9; }
};

// The result for one message size. What is unknown is absent.
struct Row {
  std::uint32_t size_bytes = 0;
  std::uint64_t messages = 0;
  std::optional<std::uint64_t> lost;
  std::optional<double> seconds;
  std::optional<double> messages_per_second;
  std::optional<double> peak_messages_per_second;
  std::optional<Latency> latency;
  bool both_directions = false;
  bool partial = false;
  std::optional<Strays> strays;
  std::optional<Window> outward;  // these two with -b
  std::optional<Window> inward;
  std::optional<double> second_port_share;
  std::optional<double> cpu_percent;
  std::vector<std::pair<std::string, std::uint64_t>> counters;
  std::vector<FlowResult> flows;  // the worst first

  [[nodiscard]] double bits(double message_count) const { return message_count * size_bytes * 8; }
};

}  // namespace perftest
