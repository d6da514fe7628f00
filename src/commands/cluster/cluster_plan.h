#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options/subcommands.h"
#include "workload/cluster_rules.h"

namespace perftest {

struct ClusterPlan {
  ClusterRules rules;
  Options options;  // with no host, and with -d as it was typed
  std::string command;
  std::optional<std::string> bad_hosts_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> save_path;
};

// From what follows `perftest cluster`.
[[nodiscard]] ClusterPlan plan_cluster(const std::vector<std::string>& arguments);

}  // namespace perftest
