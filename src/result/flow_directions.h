#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "util/names.h"

namespace perftest {

// What gives a frame its arrival time: the poll that finds it, the kernel, or the interface.
enum class ArrivalClock : std::uint8_t { poll, kernel, hardware };
inline constexpr auto arrival_clock_names =
    name_table<ArrivalClock>({{ArrivalClock::poll, "poll"},
                              {ArrivalClock::kernel, "kernel"},
                              {ArrivalClock::hardware, "hardware"}});

// Where a flow's frames arrived. What the device does not tell is absent.
struct RxPlace {
  std::optional<std::uint32_t> queue;
  std::optional<std::uint32_t> cpu;
  std::optional<std::uint32_t> qp_number;
};

// What one side did and saw on one flow. In a latency test these count the pings and their answers.
struct FlowEnd {
  std::optional<std::uint64_t> sent;
  std::optional<std::uint64_t> received;
  RxPlace place;
  std::optional<double> jitter_ns;  // Only a stream's frames carry the times for this.
};

// One direction of a flow, from what its two ends know.
struct FlowDirection {
  std::optional<std::uint64_t> sent;
  std::optional<std::uint64_t> received;
  std::optional<std::uint64_t> lost;
  RxPlace place;
  std::optional<double> jitter_ns;
};

// How the flows fell on one side's receive queues and CPUs.
struct RxSpread {
  std::uint32_t flows = 0;  // Only flows whose place is known are counted.
  std::optional<std::uint32_t> queues;
  std::optional<std::uint32_t> queues_used;
  std::optional<std::uint32_t> most_flows_on_a_queue;
  std::optional<std::uint32_t> cpus_used;

  // True if far fewer queues were used than a fair hash would reach.
  [[nodiscard]] bool is_uneven() const;
};

// The sum over the flows in one direction.
struct DirectionTotals {
  std::optional<std::uint64_t> lost;
  std::optional<RxSpread> spread;
  std::optional<ArrivalClock> jitter_clock;
};

// Gives words such as "3 on the way to the server", or none unless both directions are known.
[[nodiscard]] std::string place_of_loss(std::optional<std::uint64_t> to_server,
                                        std::optional<std::uint64_t> to_client);
// Gives words such as "1000 flows reached 3 of 16 receive queues and 3 CPUs".
[[nodiscard]] std::string describe_spread(const RxSpread& spread);

struct Measurement;
struct SideCounts;

// Gives each flow of one thread's row its two directions.
void add_directions(Measurement& row, const SideCounts& client, const SideCounts& server);
// For one thread's row at a latency client. A server answers no copy of a ping, so only it sees
// them.
void add_duplicated_pings(Measurement& row, const SideCounts& server);
// Adds up the directions of the row's flows.
void total_directions(Measurement& row, const SideCounts& client, const SideCounts& server);

}  // namespace perftest
