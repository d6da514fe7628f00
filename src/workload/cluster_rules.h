#pragma once

#include <cstdint>
#include <optional>

#include "util/names.h"

namespace perftest {

enum class Pairing : std::uint8_t { all_pairs, ring, bisection, incast, outcast };
inline constexpr auto pairing_names = name_table<Pairing>({{Pairing::all_pairs, "all-pairs"},
                                                           {Pairing::ring, "ring"},
                                                           {Pairing::bisection, "bisection"},
                                                           {Pairing::incast, "incast"},
                                                           {Pairing::outcast, "outcast"}});

// How a cluster's ranks are paired, and how the pairs are judged.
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
  // Each pair should nearly fill its links in this many directions. It is 0 if that is not
  // expected.
  std::uint32_t full_directions = 0;

  [[nodiscard]] bool has_hub() const {
    return pairing == Pairing::incast || pairing == Pairing::outcast;
  }
};

}  // namespace perftest
