#pragma once

#include <chrono>

#include "analysis/faults.h"
#include "archive/outline.h"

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

// Each is one line. A journal is the first, of a record with no pairs, and then any of the second.
[[nodiscard]] std::string cluster_document(const ClusterResult& record);
[[nodiscard]] std::string journal_entry(const ClusterResult& record,
                                        std::span<const PairResult> pairs);

// Adds a record, or a journal's entry to the last.
void read_cluster_document(const Outline& outline, std::vector<ClusterResult>& records);

}  // namespace perftest
