#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "measure/distribution.h"

namespace perftest {

// One flow's frames over the whole run, margins included. What is unknown is absent.
struct FlowCount {
  std::uint64_t messages = 0;
  std::optional<std::uint64_t> lost;
  std::optional<std::uint64_t> reordered;
  std::optional<std::uint64_t> duplicated;
};

// From the best to the worst.
enum class Health : std::uint8_t { good, slow, lossy, dead };
inline constexpr auto health_names =
    std::to_array<std::string_view>({"good", "slow", "lossy", "dead"});

struct FlowResult {
  std::uint32_t flow = 0;
  FlowCount count;
  std::uint64_t delivered = 0;       // as far as is known
  std::uint64_t late = 0;            // answers that came after they were given up
  std::optional<Distribution> gaps;  // as in the row's latency
  Health health = Health::good;
};

// Among a thousand flows, some would have one or two slow samples by chance.
inline constexpr std::uint64_t fewest_samples_for_speed = 3;
enum class Speed : std::uint8_t { judged, ignored };

// Gives each flow its health, and puts the worst first.
void rank(std::vector<FlowResult>& flows, Speed speed = Speed::judged);

// Frames that are no part of the figures.
struct Strays {
  std::uint64_t foreign = 0;
  std::uint64_t too_short = 0;
  std::uint64_t oversized = 0;
  // These three only AF_PACKET can tell.
  std::optional<std::uint64_t> unmatched;
  std::optional<std::uint64_t> dropped_from_ring;
  std::optional<std::uint64_t> unsent;
};

[[nodiscard]] Strays operator+(const Strays& a, const Strays& b);

}  // namespace perftest
