#include "result/cluster/faults.h"

#include <algorithm>
#include <map>

namespace perftest {
namespace {

class FaultIsolator {
 public:
  FaultIsolator(std::span<const Member> members, std::span<const PairResult> results,
                const ClusterRules& rules, std::function<PairResult(Pair)> retest)
      : members_(members), rules_(rules), retest_(std::move(retest)), files_(members.size()) {
    verdict_.medians = cluster_medians(members, results, rules.is_latency);
    for (const PairResult& result : results)
      ++verdict_.counts.at(is_local(members, result.pair) ? 1 : 0);
    for (const PairResult& result : results) enter(result);
  }

  ClusterVerdict conclude() {
    const std::vector<Rank> worst_first = suspects();
    find_good_partners(worst_first);
    for (const Rank suspect : worst_first) try_endpoint(suspect);
    for (const PairResult* result : bad_)
      if (!is_explained(*result)) try_path(*result);
    std::ranges::stable_sort(verdict_.faults, {}, &Fault::kind);
    return std::move(verdict_);
  }

 private:
  using Kind = Fault::Kind;

  struct Role {
    std::size_t pairs = 0;
    std::vector<const PairResult*> bad;
    bool is_to_blame = false;
    bool is_proven = false;

    [[nodiscard]] bool is_suspect() const { return !bad.empty() && 2 * bad.size() >= pairs; }
  };

  struct File {
    Role as_client;
    Role as_server;
    bool has_crossed = false;  // This rank had a good pair with another host.

    [[nodiscard]] std::size_t bad() const { return as_client.bad.size() + as_server.bad.size(); }
    [[nodiscard]] std::size_t good() const { return as_client.pairs + as_server.pairs - bad(); }
  };

  void enter(const PairResult& result) {
    const bool failed = is_bad(result);
    if (failed) bad_.push_back(&result);
    File& client = files_[result.pair.client];
    File& server = files_[result.pair.server];
    for (Role* role : {&client.as_client, &server.as_server}) {
      ++role->pairs;
      if (failed) role->bad.push_back(&result);
    }
    if (!failed && !is_local(members_, result.pair)) client.has_crossed = server.has_crossed = true;
  }

  // A bad hub leaves no rank with a good pair, so other ranks are retested with each other.
  void find_good_partners(std::span<const Rank> worst_first) {
    if (std::ranges::any_of(files_, [&](const File& file) {
          return verdict_.counts[0] > 0 ? file.has_crossed : file.good() > 0;
        }))
      return;
    for (std::size_t tries = 0; tries < 3 && tries + 2 < worst_first.size(); ++tries) {
      const Rank client = worst_first[worst_first.size() - 1 - tries];
      const auto server = std::ranges::find_if(worst_first.subspan(1), [&](Rank rank) {
        return rank != client && (verdict_.counts[0] == 0 || !is_local(members_, {client, rank})) &&
               (!rules_.by_rail || members_[rank].rail == members_[client].rail);
      });
      const PairResult* const result =
          server == worst_first.end() ? nullptr : retested({client, *server});
      if (result == nullptr || is_bad(*result)) continue;
      enter(*result);
      return;
    }
  }

  [[nodiscard]] bool is_bad(const PairResult& result) const {
    if (!result.failure.empty() || !result.figure) return true;
    const bool local = is_local(members_, result.pair);
    const auto median = verdict_.medians.at(local ? 1 : 0);
    if (!median || (local && !rules_.judges_local)) return false;
    return rules_.is_latency ? *result.figure > *median * (1 + rules_.tolerance)
                             : *result.figure < *median * (1 - rules_.tolerance);
  }

  [[nodiscard]] bool is_explained(const PairResult& result) const {
    return files_[result.pair.client].as_client.is_to_blame ||
           files_[result.pair.server].as_server.is_to_blame;
  }

  // The worst rank comes first, so that blaming it clears its partners. With only two ranks,
  // neither can be singled out.
  [[nodiscard]] std::vector<Rank> suspects() const {
    std::vector<Rank> ranks;
    if (std::ranges::count_if(files_,
                              [](const File& file) { return file.good() + file.bad() > 0; }) < 3)
      return ranks;
    for (Rank rank = 0; rank < files_.size(); ++rank)
      if (files_[rank].as_client.is_suspect() || files_[rank].as_server.is_suspect())
        ranks.push_back(rank);
    std::ranges::stable_sort(ranks, std::greater(), [&](Rank rank) { return files_[rank].bad(); });
    return ranks;
  }

  // A suspect gets two partners, so that one bad path cannot get it blamed.
  [[nodiscard]] std::vector<Rank> partners_for(Rank suspect) const {
    std::vector<Rank> ranks;
    for (Rank rank = 0; rank < files_.size(); ++rank) {
      const File& file = files_[rank];
      if (rank != suspect &&
          (is_local(members_, {rank, suspect}) ? file.good() > 0 : file.has_crossed) &&
          !file.as_client.is_to_blame && !file.as_server.is_to_blame &&
          (!rules_.by_rail || members_[rank].rail == members_[suspect].rail) &&
          (rules_.judges_local || verdict_.counts[0] == 0 || !is_local(members_, {rank, suspect})))
        ranks.push_back(rank);
    }
    const auto second = ranks.begin() + std::min<std::ptrdiff_t>(2, std::ssize(ranks));
    std::ranges::partial_sort(ranks, second, {},
                              [&](Rank rank) { return std::pair(files_[rank].bad(), rank); });
    ranks.erase(second, ranks.end());
    return ranks;
  }

  // Returns null once the retests have run out.
  const PairResult* retested(Pair pair) {
    if (!retests_.contains(pair) && retests_.size() < rules_.most_retests)
      retests_.emplace(pair, retest_(pair));
    const auto found = retests_.find(pair);
    return found == retests_.end() ? nullptr : &found->second;
  }

  void try_endpoint(Rank rank) {
    File& file = files_[rank];
    const auto is_open = [&](const PairResult* result) {
      return !files_[result->pair.client].as_client.is_proven &&
             !files_[result->pair.server].as_server.is_proven;
    };
    if (std::ranges::none_of(file.as_client.bad, is_open) &&
        std::ranges::none_of(file.as_server.bad, is_open))
      return;
    const std::vector<Rank> partners = partners_for(rank);
    Fault fault{.kind = Kind::unproven, .rank = rank};
    for (Role* role : {&file.as_client, &file.as_server}) {
      const PairResult* evidence = nullptr;
      for (const Rank partner : partners) {
        evidence = retested(role == &file.as_client ? Pair{rank, partner} : Pair{partner, rank});
        if (evidence == nullptr || !is_bad(*evidence)) break;
      }
      role->is_to_blame = evidence == nullptr ? role->is_suspect() : is_bad(*evidence);
      if (!role->is_to_blame) continue;
      fault.evidence = evidence == nullptr ? *role->bad.front() : *evidence;
      role->is_proven = evidence != nullptr;
      if (role->is_proven) fault.kind = Kind::endpoint;
    }
    fault.as_client = file.as_client.is_to_blame;
    fault.as_server = file.as_server.is_to_blame;
    if (fault.as_client || fault.as_server) verdict_.faults.push_back(fault);
  }

  void try_path(const PairResult& result) {
    const PairResult* const alone = retested(result.pair);
    if (alone == nullptr)
      verdict_.faults.push_back({Kind::unretested, result});
    else if (is_bad(*alone))
      verdict_.faults.push_back({Kind::path, *alone});
    else
      verdict_.faults.push_back(
          {result.failure.empty() ? Kind::congestion : Kind::unsteady, result});
  }

  std::span<const Member> members_;
  ClusterRules rules_;
  std::function<PairResult(Pair)> retest_;
  std::vector<File> files_;
  std::vector<const PairResult*> bad_;
  std::map<Pair, PairResult> retests_;
  ClusterVerdict verdict_;
};

// Pairs within a host are used if no pair crosses the fabric.
std::optional<Shortfall> shortfall_of(std::span<const Member> members,
                                      std::span<const PairResult> results, std::uint32_t directions,
                                      bool of_local) {
  // Ranks that share an adapter all run in the same rounds.
  std::map<std::pair<std::string_view, std::string_view>, double> sharers;
  for (const Member& member : members) ++sharers[{member.host, member.device}];
  const auto capacity_of = [&](Rank rank) {
    const Member& member = members[rank];
    return member.capacity.value_or(0) * directions / sharers[{member.host, member.device}];
  };
  std::vector<Shortfall> pairs;
  for (const PairResult& result : results) {
    const double capacity =
        std::min(capacity_of(result.pair.client), capacity_of(result.pair.server));
    if (capacity > 0 && result.figure && is_local(members, result.pair) == of_local)
      pairs.push_back({*result.figure, capacity});
  }
  if (pairs.empty()) return std::nullopt;
  const auto middle = pairs.begin() + (std::ssize(pairs) / 2);
  std::ranges::nth_element(pairs, middle, {},
                           [](Shortfall pair) { return pair.figure / pair.capacity; });
  return middle->figure < middle->capacity / 2 ? std::optional(*middle) : std::nullopt;
}

}  // namespace

// An even count takes the better of the two middle values. With very few pairs the best is taken,
// since one bad rank of three spoils two pairs.
ClusterMedians cluster_medians(std::span<const Member> members, std::span<const PairResult> results,
                               bool is_latency) {
  std::array<std::vector<double>, 2> figures;
  for (const PairResult& result : results)
    if (!result.is_retest && result.figure && result.failure.empty())
      figures.at(is_local(members, result.pair) ? 1 : 0).push_back(*result.figure);
  ClusterMedians medians;
  for (std::size_t kind = 0; kind < figures.size(); ++kind) {
    std::vector<double>& each = figures.at(kind);
    if (each.empty()) continue;
    const auto middle = each.begin() + (each.size() <= 3 ? 0 : (std::ssize(each) - 1) / 2);
    std::ranges::nth_element(each, middle,
                             [&](double a, double b) { return is_latency ? a < b : a > b; });
    medians.at(kind) = *middle;
  }
  return medians;
}

ClusterVerdict find_faults(std::span<const Member> members, std::span<const PairResult> results,
                           const ClusterRules& rules,
                           const std::function<PairResult(Pair)>& retest) {
  ClusterVerdict verdict = FaultIsolator(members, results, rules, retest).conclude();
  if (rules.full_directions > 0)
    verdict.shortfall =
        shortfall_of(members, results, rules.full_directions, verdict.counts[0] == 0);
  return verdict;
}

}  // namespace perftest
