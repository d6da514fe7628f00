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
  std::optional<double> figure;  // bits a second, or the median in nanoseconds
  double seconds = 0;
  std::string failure;  // empty for a good run
  std::uint64_t lost = 0;
  std::uint64_t offered_messages = 0;
};

struct Fault {
  // The number is the place in a report.
  enum class Kind : std::uint8_t {
    endpoint = 0,    // bad with each good partner
    unproven = 1,    // an endpoint with no good partner, or no retest left
    path = 2,        // bad alone too, between two good endpoints
    unretested = 3,  // a bad pair, with no retest left
    unsteady = 4,    // it failed in its round, and not alone
    congestion = 5,  // it was slow in its round, and not alone
  };

  Kind kind = Kind::endpoint;
  PairResult evidence;
  Rank rank = 0;  // the rest is of an endpoint
  bool as_client = false;
  bool as_server = false;

  [[nodiscard]] bool is_endpoint() const {
    return kind == Kind::endpoint || kind == Kind::unproven;
  }
};

// Between hosts, and within one.
using ClusterMedians = std::array<std::optional<double>, 2>;

// A pair's figure, beside what its two ends allow.
struct Shortfall {
  double figure = 0;
  double capacity = 0;
};

struct ClusterVerdict {
  ClusterMedians medians;
  std::array<std::size_t, 2> counts{};
  std::vector<Fault> faults;  // the worst kinds first
  // The median pair, if it reaches under half. No fault shows a fault that most pairs share.
  std::optional<Shortfall> shortfall;
};

[[nodiscard]] inline bool is_local(std::span<const Member> members, Pair pair) {
  return members[pair.client].host == members[pair.server].host;
}

// Of the good pairs, without the retests.
[[nodiscard]] ClusterMedians cluster_medians(std::span<const Member> members,
                                             std::span<const PairResult> results, bool is_latency);

// `retest` runs one pair, while nothing else does.
[[nodiscard]] ClusterVerdict find_faults(std::span<const Member> members,
                                         std::span<const PairResult> results,
                                         const ClusterRules& rules,
                                         const std::function<PairResult(Pair)>& retest);

}  // namespace perftest
