// fleet RANKS: schedules and judges a simulated fleet with a few faults, and prints its document.

#include "support/fleet.h"

#include <cstdio>

#include "archive/fleet_text.h"

int main(int count, char** words) try {
  using namespace perftest;
  const auto ranks = static_cast<Rank>(count > 1 ? std::stoul(words[1]) : 1024);
  SimulatedFleet fleet(ranks, 8);
  fleet.slow_senders = {ranks / 3};
  fleet.dead = {ranks * 3 / 4};
  fleet.slow_paths = {{ranks / 8, ranks / 2}};
  const FleetVerdict verdict = fleet.run();
  ClusterRecord record{.tool = "ib_write_bw",
                       .command = "a simulation",
                       .pattern = "all-pairs",
                       .members = fleet.members,
                       .pairs = std::move(fleet.results)};
  pronounce(record, verdict, fleet.rules);
  return std::fputs(cluster_document(record).c_str(), stdout) < 0 ? 1 : 0;
} catch (const std::exception& problem) {
  static_cast<void>(std::fputs(problem.what(), stderr));
  return 1;
}
