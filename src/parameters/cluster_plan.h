#pragma once

#include <optional>
#include <string>
#include <vector>

#include "parameters/subcommands.h"

namespace perftest {

enum class Pairing : std::uint8_t { all_pairs, ring, bisection, incast, outcast };
inline constexpr auto pairing_names =
    std::to_array<std::string_view>({"all-pairs", "ring", "bisection", "incast", "outcast"});

// Who is to meet whom, and how they are judged.
struct ClusterRules {
  Pairing pairing = Pairing::all_pairs;
  std::optional<std::uint32_t> rounds;
  std::uint64_t seed = 1;
  std::uint32_t hub = 0;
  bool by_rail = false;
  double tolerance = 0.2;
  bool judges_local = false;
  std::uint32_t most_retests = 500;
  bool is_latency = false;
  // Where every pair should nearly fill its links, the number of directions that it fills. Else 0.
  std::uint32_t full_directions = 0;

  [[nodiscard]] bool has_hub() const { return pairing >= Pairing::incast; }
};

struct ClusterPlan {
  ClusterRules rules;
  Options options;  // with no host, and with -d as it was typed
  std::string command;
  std::optional<std::string> bad_hosts_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> save_path;
};

// From what follows `perftest cluster`.
[[nodiscard]] ClusterPlan plan_cluster(const std::vector<std::string>& arguments);

}  // namespace perftest
