#pragma once

#include <optional>
#include <string>
#include <vector>

#include "options/subcommands.h"
#include "workload/cluster_rules.h"

namespace perftest {

struct ClusterPlan {
  ClusterRules rules;
  Options options;  // These have no host, and -d is as given on the command line.
  std::string command;
  std::optional<std::string> bad_hosts_path;
  std::optional<std::string> junit_path;
  std::optional<std::string> save_path;
};

// Parses the arguments that follow `perftest cluster`.
[[nodiscard]] ClusterPlan plan_cluster(const std::vector<std::string>& arguments);

}  // namespace perftest
