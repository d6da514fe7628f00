#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "result/flow_directions.h"
#include "stats/distribution.h"
#include "util/names.h"

namespace perftest {

// One flow's frames over the whole run, margins included. What is unknown is absent.
struct FlowCount {
  std::uint64_t messages = 0;
  std::optional<std::uint64_t> lost;
  std::optional<std::uint64_t> reordered;
  std::optional<std::uint64_t> duplicated;
  // This flow's frames stopped after this many seconds, while other flows went on.
  std::optional<double> stopped_at;
};

// The number is the severity, by which flows are ranked.
enum class Health : std::uint8_t {
  good = 0,
  unconfirmed = 1,
  slow = 2,
  untested = 3,
  lossy = 4,
  dead = 5
};
inline constexpr auto health_names = name_table<Health>({{Health::good, "good"},
                                                         {Health::unconfirmed, "unconfirmed"},
                                                         {Health::slow, "slow"},
                                                         {Health::untested, "untested"},
                                                         {Health::lossy, "lossy"},
                                                         {Health::dead, "dead"}});

// Flows are named by their ports as the client sends them, on both sides.
struct FlowPorts {
  std::uint32_t source = 0;
  std::uint32_t destination = 0;
};

struct FlowResult {
  std::uint32_t flow = 0;
  FlowCount count;
  std::optional<std::uint64_t> delivered;  // A result file does not record this.
  std::uint64_t late = 0;                  // These replies arrived after their timeout.
  std::optional<Distribution> samples;     // They have the same unit as the row's latency.
  std::optional<double> jitter_ns;         // In a stream both ways, it is the larger.
  std::optional<FlowDirection> to_server;
  std::optional<FlowDirection> to_client;
  bool is_slow = false;
  Health health = Health::good;
  // `add_figures` derives these two.
  FlowPorts ports;
  std::optional<double> median_ns;

  // Returns where it reached the server. A client that cannot know that gives its own side.
  [[nodiscard]] RxPlace place() const {
    if (to_server && to_server->received) return to_server->place;
    return to_client ? to_client->place : RxPlace{};
  }
};

// Among a thousand flows, some would have one or two slow samples by chance.
inline constexpr std::uint64_t fewest_samples_for_speed = 3;
// A slow flow's round trip takes more than so many times the reference flow's.
inline constexpr double slow_flow_factor = 2;

struct FlowMedian {
  std::uint32_t flow = 0;
  double ticks = 0;
};

// Returns the flow at the lower quartile of the medians, because with two paths half of the flows
// may be on the slow one. `medians` must not be empty.
[[nodiscard]] FlowMedian reference_flow(std::vector<FlowMedian> medians);

// Gives each flow its health, and puts the worst first.
void rank(std::vector<FlowResult>& flows);

// Frames that are no part of the figures.
struct Strays {
  std::uint64_t foreign = 0;
  std::uint64_t too_short = 0;
  std::uint64_t oversized = 0;
  // Only AF_PACKET can count the next three.
  std::optional<std::uint64_t> unmatched;
  std::optional<std::uint64_t> dropped_from_ring;
  std::optional<std::uint64_t> unsent;
};

[[nodiscard]] Strays operator+(const Strays& a, const Strays& b);
// What a running count has gained since an earlier reading.
[[nodiscard]] Strays operator-(const Strays& now, const Strays& before);

}  // namespace perftest
