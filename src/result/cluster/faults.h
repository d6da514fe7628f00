#pragma once

#include <array>
#include <functional>

#include "result/cluster/pair_schedule.h"

namespace perftest {

// All that is kept of one pair's run.
struct PairResult {
  Pair pair;
  std::uint32_t round = 0;
  bool is_retest = false;
  std::optional<double> figure;  // This is bits per second, or the median latency in nanoseconds.
  double seconds = 0;
  std::string failure;  // It is empty for a good run.
  std::uint64_t lost = 0;
  std::uint64_t offered_messages = 0;
};

struct Fault {
  // A report lists the kinds in the order of their numbers.
  enum class Kind : std::uint8_t {
    endpoint = 0,    // The rank is bad with every good partner.
    unproven = 1,    // The rank is suspect, but no good partner or retest was left.
    path = 2,        // The pair is bad on its own too, though both ranks are good.
    unretested = 3,  // The pair was bad, and no retest was left.
    unsteady = 4,    // The pair failed in its round, but passed on its own.
    congestion = 5,  // The pair was slow in its round, but not on its own.
  };

  Kind kind = Kind::endpoint;
  PairResult evidence;
  Rank rank = 0;  // This and the two flags apply only if `is_endpoint()`.
  bool as_client = false;
  bool as_server = false;

  [[nodiscard]] bool is_endpoint() const {
    return kind == Kind::endpoint || kind == Kind::unproven;
  }
};

// Element 0 is for pairs between hosts, and element 1 for pairs within one host.
using ClusterMedians = std::array<std::optional<double>, 2>;

// A pair's figure, beside what its two ends allow.
struct Shortfall {
  double figure = 0;
  double capacity = 0;
};

struct ClusterVerdict {
  ClusterMedians medians;
  std::array<std::size_t, 2> counts{};
  std::vector<Fault> faults;  // The worst kinds come first.
  // This is set if the median pair reaches under half of its capacity. Comparing pairs with each
  // other cannot reveal a fault that most of them share.
  std::optional<Shortfall> shortfall;
};

[[nodiscard]] inline bool is_local(std::span<const Member> members, Pair pair) {
  return members[pair.client].host == members[pair.server].host;
}

// Computes the medians of the pairs that passed, leaving out retests.
[[nodiscard]] ClusterMedians cluster_medians(std::span<const Member> members,
                                             std::span<const PairResult> results, bool is_latency);

// `retest` runs one pair, while nothing else does.
[[nodiscard]] ClusterVerdict find_faults(std::span<const Member> members,
                                         std::span<const PairResult> results,
                                         const ClusterRules& rules,
                                         const std::function<PairResult(Pair)>& retest);

}  // namespace perftest
