#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "workload/cluster_rules.h"

namespace perftest {

using Rank = std::uint32_t;

struct Member {
  std::string host;
  std::string device;
  std::uint32_t rail = 0;              // This is its adapter's index within its host.
  std::optional<std::string> problem;  // It says why this rank can run no test.
  std::optional<double> capacity;      // The bits a second that its port and its PCIe link allow.
  bool has_unknown_name = false;
  bool is_frozen = false;
};

// The client posts the requests.
struct Pair {
  Rank client = 0;
  Rank server = 0;

  auto operator<=>(const Pair&) const = default;
};

// The rounds of a pattern, over the members that have no problem. Each is made when it is asked
// for.
class PairSchedule {
 public:
  // Throws if there is no such hub.
  PairSchedule(std::span<const Member> members, const ClusterRules& rules);

  [[nodiscard]] std::size_t size() const { return rounds_.size(); }
  // No rank except a hub appears in more than one pair of a round.
  [[nodiscard]] std::vector<Pair> round(std::size_t index) const;

 private:
  ClusterRules rules_;
  std::vector<std::vector<Rank>> groups_;
  std::vector<std::size_t> rounds_;
};

}  // namespace perftest
