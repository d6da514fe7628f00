#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <optional>
#include <vector>

#include "backend/verbs/setup/qp_set.h"
#include "packet/rule.h"
#include "workload/raw_plan.h"

namespace perftest {

// The rules and the multicast group that bring frames to a worker's QPs. They go when it does.
class Steering : boost::noncopyable {
 public:
  Steering(const QpSet& qp_set, const RawPlan& plan, std::uint8_t port);
  ~Steering();

  // All that the plan asks for, with the flows dealt to the QPs in turn.
  void install();

  [[nodiscard]] const Match& match() const { return match_; }
  // So that `add` allocates nothing of its own.
  void reserve(std::uint64_t rules) { flows_.reserve(rules); }
  void add(Rule& rule, std::size_t qp = 0);
  void remove_last_rule() {
    port_->destroy_flow(flows_.back());
    flows_.pop_back();
  }
  [[nodiscard]] std::uint64_t rules() const { return flows_.size(); }

 private:
  void join_group();

  const QpSet* qp_set_;
  RawPort* port_;
  const RawPlan* plan_;
  Match match_;
  std::vector<ibv_flow*> flows_;
  std::optional<ibv_gid> group_;
};

}  // namespace perftest
