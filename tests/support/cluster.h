#pragma once

#include <random>
#include <set>

#include "result/cluster/faults.h"

namespace perftest {

// A fabric of 100 Gbit/s with 3% noise, and faults that halve it.
struct SimulatedCluster {
  explicit SimulatedCluster(Rank ranks, Rank on_a_host = 1) {
    for (Rank rank = 0; rank < ranks; ++rank)
      members.push_back({"node" + std::to_string(rank / on_a_host),
                         "mlx5_" + std::to_string(rank % on_a_host), rank % on_a_host});
  }

  PairResult measure(Pair pair, bool is_alone) {
    const bool is_slow = slow_senders.contains(pair.client) ||
                         slow_receivers.contains(pair.server) || slow_paths.contains(pair) ||
                         (!is_alone && congested.contains(pair));
    if (dead.contains(pair.client) || dead.contains(pair.server) || cut.contains(pair))
      return {.pair = pair, .is_retest = is_alone, .failure = "no answer"};
    return {.pair = pair,
            .is_retest = is_alone,
            .figure = (is_slow ? 50e9 : 100e9) * noise(random),
            .seconds = 2};
  }

  ClusterVerdict run() {
    const PairSchedule schedule(members, rules);
    for (std::uint32_t round = 0; round < schedule.size(); ++round)
      for (const Pair pair : schedule.round(round))
        results.emplace_back(measure(pair, false)).round = round;
    return find_faults(members, results, rules, [&](Pair pair) { return measure(pair, true); });
  }

  std::vector<Member> members;
  ClusterRules rules;
  std::set<Rank> slow_senders;
  std::set<Rank> slow_receivers;
  std::set<Rank> dead;
  std::set<Pair> slow_paths;
  std::set<Pair> congested;
  std::set<Pair> cut;
  std::vector<PairResult> results;
  std::mt19937_64 random{5};  // NOLINT(bugprone-random-generator-seed)
  std::normal_distribution<double> noise{1, 0.03};
};

}  // namespace perftest
