// cluster RANKS: schedules and judges a simulated cluster with a few faults, and prints its
// document.

#include "support/cluster.h"

#include <cstdio>

#include "output/cluster_text.h"

int main(int count, char** words) try {
  using namespace perftest;
  const auto ranks = static_cast<Rank>(count > 1 ? std::stoul(words[1]) : 1024);
  SimulatedCluster cluster(ranks, 8);
  cluster.slow_senders = {ranks / 3};
  cluster.dead = {ranks * 3 / 4};
  cluster.slow_paths = {{ranks / 8, ranks / 2}};
  const ClusterVerdict verdict = cluster.run();
  ClusterResult record{.tool = "ib_write_bw",
                       .command = "a simulation",
                       .pattern = "all-pairs",
                       .members = cluster.members,
                       .pairs = std::move(cluster.results)};
  pronounce(record, verdict, cluster.rules);
  return std::fputs(cluster_document(record).c_str(), stdout) < 0 ? 1 : 0;
} catch (const std::exception& problem) {
  static_cast<void>(std::fputs(problem.what(), stderr));
  return 1;
}
