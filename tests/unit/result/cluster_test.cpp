#include "support/cluster.h"

#include <fmt/format.h>

#include "output/cluster_text.h"
#include "output/html/heat_map.h"
#include "output/saved/archive.h"
#include "unit/support.h"

namespace perftest {
namespace {

std::vector<Pair> all_pairs_of(const SimulatedCluster& cluster, std::size_t rounds) {
  const PairSchedule schedule(cluster.members, cluster.rules);
  EXPECT_EQ(schedule.size(), rounds);
  std::vector<Pair> all;
  for (std::size_t round = 0; round < schedule.size(); ++round) {
    std::set<Rank> busy;
    for (const Pair pair : schedule.round(round)) {
      EXPECT_TRUE(busy.insert(pair.client).second && busy.insert(pair.server).second);
      all.push_back(pair);
    }
  }
  return all;
}

// Such as "0:7cs", for kind 0 at rank 7 in both roles, or "2:3>5" for a path.
std::vector<std::string> named_in(const ClusterVerdict& verdict) {
  std::vector<std::string> names;
  for (const Fault& each : verdict.faults) {
    const auto kind = static_cast<int>(each.kind);
    names.push_back(
        each.is_endpoint()
            ? fmt::format("{}:{}{}{}", kind, each.rank, each.as_client ? "c" : "",
                          each.as_server ? "s" : "")
            : fmt::format("{}:{}>{}", kind, each.evidence.pair.client, each.evidence.pair.server));
  }
  return names;
}

TEST(PairSchedule, AllPairsMeetOnceAndEachRankHasBothRoles) {
  for (Rank ranks = 2; ranks < 40; ++ranks) {
    std::set<std::pair<Rank, Rank>> met;
    std::set<Rank> clients;
    std::set<Rank> servers;
    for (const Pair pair : all_pairs_of(SimulatedCluster(ranks), ranks - 1 + (ranks % 2))) {
      EXPECT_TRUE(met.insert(std::minmax(pair.client, pair.server)).second);
      clients.insert(pair.client);
      servers.insert(pair.server);
    }
    EXPECT_EQ(met.size(), ranks * (ranks - 1) / 2);
    EXPECT_EQ(std::min(clients.size(), servers.size()), ranks == 2 ? 1 : ranks);
  }
}

TEST(PairSchedule, RailsAndSamples) {
  SimulatedCluster cluster(24, 4);
  cluster.rules.by_rail = true;
  const auto pairs = all_pairs_of(cluster, 5);
  EXPECT_EQ(pairs.size(), 4U * 15);
  for (const Pair pair : pairs) EXPECT_EQ(pair.client % 4, pair.server % 4);
  cluster.rules.rounds = 2;
  const auto sample = all_pairs_of(cluster, 2);
  EXPECT_EQ(sample, all_pairs_of(cluster, 2));
  cluster.rules.seed = 3;
  EXPECT_NE(sample, all_pairs_of(cluster, 2));
}

TEST(Faults, AHealthyClusterOf1024HasNone) {
  EXPECT_THAT(named_in(SimulatedCluster(1024, 8).run()), testing::IsEmpty());
}

TEST(Faults, EachKindOfFaultIsToldFromTheOthers) {
  SimulatedCluster cluster(128, 4);
  cluster.slow_senders = {7, 20};
  cluster.slow_receivers = {7, 33};
  cluster.dead = {90};
  cluster.slow_paths = {{0, 4}, {50, 60}};
  cluster.congested = {{70, 80}};
  EXPECT_THAT(named_in(cluster.run()),
              testing::UnorderedElementsAre("0:7cs", "0:20c", "0:33s", "0:90cs", "2:0>4", "2:50>60",
                                            "5:70>80"));
}

TEST(Faults, OneSlowRankIsNamedAloneInEveryPatternAndSize) {
  for (const Pairing pairing :
       {Pairing::all_pairs, Pairing::ring, Pairing::bisection, Pairing::incast, Pairing::outcast}) {
    for (Rank ranks = 3; ranks < 10; ++ranks) {
      SimulatedCluster cluster(ranks);
      cluster.rules.pairing = pairing;
      cluster.slow_senders = cluster.slow_receivers = {1};
      EXPECT_THAT(named_in(cluster.run()), ElementsAre("0:1cs"))
          << name_in(pairing_names, pairing) << ranks;
    }
  }
}

TEST(Faults, ASuspectThatCannotBeClearedStaysBad) {
  SimulatedCluster cluster(8);
  cluster.rules.most_retests = 0;
  cluster.slow_senders = {3};
  EXPECT_THAT(named_in(cluster.run()), ElementsAre("1:3c"));
  SimulatedCluster all_dead(4);
  all_dead.dead = {0, 1, 2, 3};
  ClusterResult record{.members = all_dead.members};
  const ClusterVerdict verdict = all_dead.run();
  record.pairs = all_dead.results;
  pronounce(record, verdict, all_dead.rules);
  EXPECT_FALSE(record.is_good);
  EXPECT_EQ(record.bad_hosts.size(), 4U);
}

TEST(Faults, ADeadHubIsNamedAlone) {
  SimulatedCluster cluster(6);
  cluster.rules.pairing = Pairing::incast;
  cluster.dead = {0};
  EXPECT_THAT(named_in(cluster.run()), ElementsAre("0:0cs"));
}

TEST(Faults, OfTwoHostsThatCannotMeetNeitherIsProvenBad) {
  SimulatedCluster cluster(4, 2);
  for (const Rank near : {0U, 1U})
    for (const Rank far : {2U, 3U}) cluster.cut.insert({{near, far}, {far, near}});
  const ClusterVerdict verdict = cluster.run();
  EXPECT_EQ(std::ranges::count(verdict.faults, Fault::Kind::unproven, &Fault::kind), 4);
}

TEST(PairSchedule, ARingCrossesTheFabricAtEachLink) {
  SimulatedCluster cluster(24, 8);
  cluster.rules.pairing = Pairing::ring;
  for (const Pair pair : all_pairs_of(cluster, 2)) EXPECT_FALSE(is_local(cluster.members, pair));
}

TEST(Faults, PairsWithinAHostAreJudgedOnlyWhenAsked) {
  for (const bool is_asked : {false, true}) {
    SimulatedCluster cluster(6, 6);
    cluster.rules.judges_local = is_asked;
    cluster.slow_senders = {2};
    EXPECT_EQ(cluster.run().faults.size(), is_asked ? 1U : 0U);
  }
}

TEST(HeatMap, ShadesAgainstTheFigureThatTheVerdictUses) {
  const ClusterResult record{.members = SimulatedCluster(3).members,
                             .pairs = {{.pair = {0, 1}, .figure = 100e9},
                                       {.pair = {0, 2}, .figure = 10e9},
                                       {.pair = {1, 2}, .figure = 10e9}}};
  const std::string html = heat_map_html(record);
  EXPECT_THAT(html, testing::HasSubstr("#d6e6f2><title>node0 mlx5_0 (rank 0) to node1"));
  EXPECT_THAT(html, testing::HasSubstr("#a83200><title>node0 mlx5_0 (rank 0) to node2"));
}

TEST(ClusterJournal, KeepsEveryWholeRoundOfOneThatIsCutShort) {
  const ClusterResult record{.members = SimulatedCluster(2).members};
  const std::string entry =
      journal_entry(record, std::vector{PairResult{.pair = {0, 1}, .figure = 5e9}});
  const ClusterResult read =
      parse_archive(cluster_document(record) + entry + entry + entry.substr(0, 40),
                    {Detail::curves})
          .clusters.at(0);
  EXPECT_EQ(read.pairs.size(), 2U);
  EXPECT_EQ(read.pairs.at(1).figure, 5e9);
  EXPECT_FALSE(read.is_good);
}

}  // namespace
}  // namespace perftest
