#pragma once

#include "result/cluster/faults.h"
#include "util/json_tree.h"

namespace perftest {

// All that is known of a run of `perftest cluster`.
struct ClusterResult {
  std::string tool;
  std::string command;
  std::string pattern;
  std::string started_at;
  bool is_latency = false;
  std::vector<Member> members;
  std::vector<PairResult> pairs;
  bool is_complete = false;
  bool is_good = false;
  std::vector<std::string> verdict{"The cluster's run did not finish, so it has no verdict."};
  std::vector<std::string> bad_hosts;
};

// Each function returns one line. A journal is a `cluster_document` with no pairs, followed by any
// number of `journal_entry` lines.
[[nodiscard]] std::string cluster_document(const ClusterResult& record);
[[nodiscard]] std::string journal_entry(const ClusterResult& record,
                                        std::span<const PairResult> pairs);

[[nodiscard]] PairResult read_pair(const Tree& item);
// Adds a result, or adds a journal's entry to the last one.
void add_cluster_document(const Tree& document, std::vector<PairResult> pairs,
                          std::vector<ClusterResult>& records);

}  // namespace perftest
