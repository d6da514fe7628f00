#include "output/cluster_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "output/html/markup.h"
#include "result/notices.h"
#include "util/text.h"

namespace perftest {
namespace {

using Kind = Fault::Kind;

std::string evidence_text(const ClusterResult& record, const ClusterVerdict& verdict,
                          const PairResult& result) {
  if (!result.failure.empty() || !result.figure) return result.failure;
  return fmt::format(
      "{} against a median of {}", figure_text(record, *result.figure),
      figure_text(record,
                  verdict.medians.at(is_local(record.members, result.pair) ? 1 : 0).value_or(0)));
}

// A read's data goes to the client, and a round trip's both ways.
const char* role_text(const ClusterResult& record, const Fault& fault) {
  if (fault.as_client && fault.as_server) return "both ways";
  if (record.is_latency) return fault.as_client ? "as the client" : "as the server";
  return fault.as_client != (record.tool == "ib_read_bw") ? "sending" : "receiving";
}

std::string fault_line(const ClusterResult& record, const ClusterVerdict& verdict,
                       const Fault& fault) {
  constexpr auto titles =
      name_table<Fault::Kind>({{Fault::Kind::endpoint, "Bad endpoint"},
                               {Fault::Kind::unproven, "Suspect, not proven"},
                               {Fault::Kind::path, "Bad path"},
                               {Fault::Kind::unretested, "Bad pair, not retested"},
                               {Fault::Kind::unsteady, "Unsteady, and good alone"},
                               {Fault::Kind::congestion, "Congested, and good alone"}});
  const Pair pair = fault.evidence.pair;
  return fmt::format(
      "{}: {}: {}", name_in(titles, fault.kind),
      fault.is_endpoint()
          ? name_of_rank(record, fault.rank) + ", " + role_text(record, fault)
          : name_of_rank(record, pair.client) + " to " + name_of_rank(record, pair.server),
      evidence_text(record, verdict, fault.evidence));
}

std::vector<std::string> median_lines(const ClusterResult& record, const ClusterVerdict& verdict,
                                      const ClusterRules& rules) {
  std::vector<std::string> lines;
  for (const std::size_t local : {0U, 1U}) {
    const std::size_t count = verdict.counts.at(local);
    if (count == 0) continue;
    const auto median = verdict.medians.at(local);
    std::string line = fmt::format(
        "{} {}: {}", counted(count, "pair"), local == 1 ? "within a host" : "between hosts",
        median ? fmt::format("the {} is {}", count <= 3 ? "best" : "median",
                             figure_text(record, *median))
               : "none was good");
    if (median && (count == 1 || (local == 1 && !rules.judges_local)))
      line += ", which is not compared with other pairs";
    lines.push_back(line + '.');
  }
  return lines;
}

// Returns a case for each rank. It fails if the rank could not start, and is not run if the rank
// had no partner.
std::vector<CaseResult> rank_cases(const ClusterResult& record) {
  const bool has_hosts = std::ranges::any_of(record.members, [&](const Member& member) {
    return member.host != record.members.front().host;
  });
  std::vector<CaseResult> cases;
  for (Rank rank = 0; rank < record.members.size(); ++rank) {
    const auto& problem = record.members[rank].problem;
    const std::string name = name_of_rank(record, rank);
    cases.push_back(
        {name, record.members[rank].host, problem ? Outcome::fail : Outcome::not_run,
         problem ? fmt::format("{}: {}: {}", record.members[rank].is_frozen ? "Frozen" : "Unusable",
                               name, *problem)
                 : "Untested: " + name + (has_hosts ? " met no other host" : " was in no pair")});
  }
  for (const PairResult& result : record.pairs) {
    for (const Rank rank : {result.pair.client, result.pair.server}) {
      if (!record.members[rank].problem && (!has_hosts || !is_local(record.members, result.pair)))
        cases[rank].outcome = Outcome::pass;
      cases[rank].seconds += result.seconds;
    }
  }
  return cases;
}

// A pair that loses messages passes only under overload, or within a limit.
std::optional<std::string> loss_line(const ClusterResult& record) {
  std::uint64_t pairs = 0;
  std::uint64_t lost = 0;
  std::uint64_t offered = 0;
  for (const PairResult& result : record.pairs) {
    if (result.is_retest || result.lost == 0 || !result.failure.empty()) continue;
    ++pairs;
    lost += result.lost;
    offered += std::max(result.lost, result.offered_messages);
  }
  if (pairs == 0) return std::nullopt;
  return fmt::format("Loss: {} {}. The figures are of what arrived.", counted(pairs, "pair"),
                     describe_loss(lost, offered));
}

}  // namespace

std::string figure_text(const ClusterResult& record, double figure) {
  return record.is_latency ? show_nanoseconds(figure) : show_bits(figure);
}

std::string name_of_rank(const ClusterResult& record, Rank rank) {
  const Member& member = record.members.at(rank);
  return fmt::format("{}{}{} (rank {})", member.host, member.device.empty() ? "" : " ",
                     member.device, rank);
}

std::vector<CaseResult> pronounce(ClusterResult& record, const ClusterVerdict& verdict,
                                  const ClusterRules& rules) {
  std::vector<CaseResult> cases = rank_cases(record);
  std::vector<std::string> lines;
  for (const CaseResult& each : cases)
    if (each.outcome == Outcome::fail) lines.push_back(each.reason);
  for (const Fault& fault : verdict.faults) {
    lines.push_back(fault_line(record, verdict, fault));
    if (fault.kind == Kind::congestion) continue;
    const Pair pair = fault.evidence.pair;
    CaseResult& blamed =
        fault.is_endpoint()
            ? cases[fault.rank]
            : cases.emplace_back(CaseResult{
                  name_of_rank(record, pair.client) + " to " + name_of_rank(record, pair.server),
                  "paths"});
    blamed.outcome = Outcome::fail;
    blamed.reason = lines.back();
  }
  std::set<std::string> hosts;
  for (Rank rank = 0; rank < record.members.size(); ++rank) {
    if (cases[rank].outcome == Outcome::fail) hosts.insert(record.members[rank].host);
    if (cases[rank].outcome == Outcome::not_run) lines.push_back(cases[rank].reason);
  }
  if (const auto& slow = verdict.shortfall)
    cases.push_back(
        {.name = "the whole cluster",
         .group = "paths",
         .reason = *lines.insert(lines.begin(),
                                 fmt::format("Slow fleet: the median pair reaches {}, under half "
                                             "of the {} that its ports and PCIe links allow",
                                             show_bits(slow->figure), show_bits(slow->capacity)))});
  if (record.pairs.empty())
    cases.push_back({.name = "the whole cluster",
                     .group = "paths",
                     .reason = lines.emplace_back("No pair could be made.")});

  if (auto loss = loss_line(record)) lines.push_back(std::move(*loss));

  record.is_complete = true;
  record.is_good = std::ranges::count(cases, Outcome::fail, &CaseResult::outcome) == 0;
  record.bad_hosts.assign(hosts.begin(), hosts.end());
  record.verdict = median_lines(record, verdict, rules);
  record.verdict.insert(record.verdict.end(), lines.begin(), lines.end());
  return cases;
}

// The total is taken over one span, since rates over different spans do not add. The fairness is
// Jain's index.
std::string shares_text(const ClusterResult& record) {
  std::vector<Cells> table{{"Client", "Server", record.is_latency ? "Median" : "Bandwidth"}};
  double sum = 0;
  double squares = 0;
  double bits = 0;
  double longest = 0;
  for (const PairResult& result : record.pairs) {
    if (result.is_retest) continue;
    const double figure = result.figure.value_or(0);
    table.push_back({printable(name_of_rank(record, result.pair.client)),
                     printable(name_of_rank(record, result.pair.server)),
                     result.figure ? figure_text(record, figure) : ""});
    sum += figure;
    squares += figure * figure;
    bits += figure * result.seconds;
    longest = std::max(longest, result.seconds);
  }
  if (squares == 0) return {};
  // The pairs start up to about a millisecond apart, so very short runs may not have overlapped.
  const std::string total = longest < 0.1 ? "Too short for a total: give -D. "
                                          : "Total: " + show_bits(bits / longest) + ". ";
  return fmt::format("{}{}Fairness: {:.3f}, of 1.\n", in_columns(table),
                     record.is_latency ? "" : total,
                     sum * sum / squares / static_cast<double>(table.size() - 1));
}

}  // namespace perftest
