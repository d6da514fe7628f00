#include "output/saved/cluster_document.h"

#include <fmt/format.h>

namespace perftest {
namespace {

const char* figure_name(const ClusterResult& record) {
  return record.is_latency ? "p50_ns" : "bits_per_second";
}

// The pairs are formatted without a JSON tree, since there may be millions.
std::string with_pairs(const Tree& shell, const ClusterResult& record,
                       std::span<const PairResult> pairs) {
  std::string text = text_of(shell);
  text.back() = ',';
  text += "\"pairs\":[";
  for (const PairResult& each : pairs)
    text += fmt::format(
        R"({}{{"client":{},"server":{},"round":{},"local":{},"retest":{},"{}":{},"seconds":{:.6g},"reason":{}}})",
        &each == pairs.data() ? "" : ",", each.pair.client, each.pair.server, each.round,
        is_local(record.members, each.pair), each.is_retest, figure_name(record),
        each.figure ? fmt::format("{:.7g}", *each.figure) : "null", each.seconds,
        each.failure.empty() ? "null" : text_of(Tree(each.failure)));
  return text + "]}\n";
}

ClusterResult record_in(const Tree& shell) {
  ClusterResult record{.tool = text_in(shell, "tool"),
                       .command = text_in(shell, "command"),
                       .pattern = text_in(shell, "pattern"),
                       .started_at = text_in(shell, "started_at"),
                       .is_latency = text_in(shell, "figure") == "p50_ns",
                       .is_complete = text_in(shell, "status") != "interrupted",
                       .is_good = text_in(shell, "status") == "complete",
                       .verdict = shell.at("verdict").get<std::vector<std::string>>(),
                       .bad_hosts = shell.at("bad_hosts").get<std::vector<std::string>>()};
  for (const Tree& rank : shell.at("ranks"))
    record.members.push_back({text_in(rank, "host"), text_in(rank, "device"),
                              rank.at("rail").get<std::uint32_t>(),
                              value_of<std::string>(rank, "reason")});
  return record;
}

}  // namespace

std::string cluster_document(const ClusterResult& record) {
  const char* ending = record.is_good ? "complete" : "failed";
  Tree shell{{"format", 1},
             {"tool", record.tool},
             {"command", record.command},
             {"pattern", record.pattern},
             {"figure", figure_name(record)},
             {"status", record.is_complete ? ending : "interrupted"},
             {"started_at", record.started_at},
             {"verdict", record.verdict},
             {"bad_hosts", record.bad_hosts},
             {"ranks", Tree::array()}};
  for (const Member& member : record.members)
    shell["ranks"].push_back({{"host", member.host},
                              {"device", member.device},
                              {"rail", member.rail},
                              {"reason", member.problem ? Tree(*member.problem) : Tree()}});
  return with_pairs(shell, record, record.pairs);
}

std::string journal_entry(const ClusterResult& record, std::span<const PairResult> pairs) {
  return with_pairs({{"format", 1}}, record, pairs);
}

PairResult read_pair(const Tree& item) {
  return {{item.at("client").get<Rank>(), item.at("server").get<Rank>()},
          item.at("round").get<std::uint32_t>(),
          item.at("retest").get<bool>(),
          value_of<double>(item, item.contains("p50_ns") ? "p50_ns" : "bits_per_second"),
          item.at("seconds").get<double>(),
          text_in(item, "reason")};
}

void add_cluster_document(const Tree& document, std::vector<PairResult> pairs,
                          std::vector<ClusterResult>& records) {
  if (!document.at("pairs").empty()) throw std::out_of_range("a pair that is no object");
  if (document.contains("ranks") || records.empty()) records.push_back(record_in(document));
  ClusterResult& record = records.back();
  for (const PairResult& each : pairs)
    if (std::max(each.pair.client, each.pair.server) >= record.members.size())
      throw std::out_of_range("rank");
  if (record.pairs.empty())
    record.pairs = std::move(pairs);
  else
    std::ranges::move(pairs, std::back_inserter(record.pairs));
}

}  // namespace perftest
