#include "result/cluster/pair_schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "util/error.h"

namespace perftest {
namespace {

std::size_t rounds_for(Pairing pairing, std::size_t count) {
  if (count < 2) return 0;
  if (pairing == Pairing::all_pairs) return count - 1 + (count % 2);
  if (pairing == Pairing::ring) return 2 + (count % 2);
  return pairing == Pairing::bisection ? 1 + (count % 2) : 1;
}

// This is the circle method of round-robin scheduling. Each rank is the client of the half that
// follow it, so every rank has both roles.
void add_circle(std::vector<Pair>& pairs, std::span<const Rank> group, std::size_t round) {
  const std::size_t circle = rounds_for(Pairing::all_pairs, group.size());
  for (std::size_t step = 0; step <= circle / 2; ++step) {
    const std::size_t one = (round + step) % circle;
    const std::size_t other = step == 0 ? circle : (round + circle - step) % circle;
    if (other == group.size()) continue;
    const auto [low, high] = std::minmax(one, other);
    pairs.push_back(2 * (high - low) <= group.size() ? Pair{group[low], group[high]}
                                                     : Pair{group[high], group[low]});
  }
}

// Alternate links run in the same round. In an odd ring, the last link has a round of its own.
void add_ring(std::vector<Pair>& pairs, std::span<const Rank> group, std::size_t round) {
  for (std::size_t link = 0; link < group.size(); ++link)
    if ((group.size() % 2 == 1 && link == group.size() - 1 ? 2 : link % 2) == round)
      pairs.push_back({group[link], group[(link + 1) % group.size()]});
}

// Hosts alternate, so that each link of a ring crosses the fabric.
void interleave_hosts(std::vector<Rank>& group, std::span<const Member> members) {
  std::map<std::string_view, std::size_t> seen;
  std::map<Rank, std::size_t> turns;
  for (const Rank rank : group) turns[rank] = seen[members[rank].host]++;
  std::ranges::stable_sort(group, {}, [&](Rank rank) { return turns[rank]; });
}

// With an odd number of ranks, the last one has a round of its own.
void add_halves(std::vector<Pair>& pairs, std::span<const Rank> group, std::size_t round) {
  const std::size_t half = group.size() / 2;
  if (round == 1) pairs.push_back({group.front(), group.back()});
  for (std::size_t place = 0; place < half && round == 0; ++place)
    pairs.push_back({group[place], group[place + half]});
}

}  // namespace

PairSchedule::PairSchedule(std::span<const Member> members, const ClusterRules& rules)
    : rules_(rules) {
  if (rules.has_hub() && rules.hub >= members.size())
    throw Error(fmt::format("rank {} cannot be the hub", rules.hub),
                fmt::format("the last is {}", members.size() - 1));
  if (rules.has_hub() && members[rules.hub].problem) return;
  std::map<std::uint32_t, std::vector<Rank>> by_rail;
  for (Rank rank = 0; rank < members.size(); ++rank)
    if (!members[rank].problem) by_rail[rules.by_rail ? members[rank].rail : 0].push_back(rank);
  for (auto& [rail, group] : by_rail) {
    rounds_.resize(std::max(rounds_.size(), rounds_for(rules.pairing, group.size())));
    if (rules.pairing == Pairing::ring) interleave_hosts(group, members);
    groups_.push_back(std::move(group));
  }
  std::iota(rounds_.begin(), rounds_.end(), 0);
  // std::shuffle is avoided because its order differs between standard libraries.
  std::mt19937_64 random(rules.seed);
  for (std::size_t left = rounds_.size(); rules.rounds && left > 1; --left)
    std::swap(rounds_[left - 1], rounds_[random() % left]);
  if (rules.rounds && *rules.rounds < rounds_.size()) rounds_.resize(*rules.rounds);
}

std::vector<Pair> PairSchedule::round(std::size_t index) const {
  const std::size_t round = rounds_.at(index);
  std::vector<Pair> pairs;
  for (const std::vector<Rank>& group : groups_) {
    if (round >= rounds_for(rules_.pairing, group.size())) continue;
    if (rules_.pairing == Pairing::all_pairs) add_circle(pairs, group, round);
    if (rules_.pairing == Pairing::ring) add_ring(pairs, group, round);
    if (rules_.pairing == Pairing::bisection) add_halves(pairs, group, round);
    if (!rules_.has_hub() || !std::ranges::binary_search(group, rules_.hub)) continue;
    for (const Rank rank : group)
      if (rank != rules_.hub)
        pairs.push_back(rules_.pairing == Pairing::incast ? Pair{rank, rules_.hub}
                                                          : Pair{rules_.hub, rank});
  }
  return pairs;
}

}  // namespace perftest
