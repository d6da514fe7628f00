#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backend/verbs/setup/resources.h"
#include "control/control_protocol.h"
#include "engine/loop_source.h"
#include "run/local_host.h"

namespace perftest {

// Owns a set of QPs, and makes the loop for each round on them. Its plan is one thread's.
class Worker {
 public:
  struct Parts {
    const LocalHost* local_host;
    const Stop* stop;
    Progress* progress;
    std::uint32_t first_qp = 0;  // among all the workers'
  };

  Worker(Plan plan, WorkerPlacement placement, const Parts& parts);

  [[nodiscard]] std::span<const QpAddress> qp_addresses() const {
    return resources_.qp_addresses();
  }
  [[nodiscard]] const QpCaps& caps() const { return resources_.qp_set().caps; }

  [[nodiscard]] std::optional<Registration> gpu_registration() const {
    return resources_.buffers().gpu_registration();
  }

  // Up to where traffic may flow. Gives the peer's QP addresses.
  std::vector<QpAddress> connect(ControlProtocol& peer);
  [[nodiscard]] const std::vector<Port>& ports() const { return resources_.ports(); }

  // The first receives are posted on return, and nothing has been sent.
  [[nodiscard]] std::unique_ptr<Loop> prepare(Step step);
  [[nodiscard]] std::unique_ptr<Loop> prepare_own_warm_up(std::size_t size_index);

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Series& series() const { return series_; }
  [[nodiscard]] const LiveHistogram* live() const { return live_.get(); }

 private:
  [[nodiscard]] RoundFacts facts_for(Step step) const;

  Plan plan_;
  WorkerPlacement placement_;
  Parts parts_;
  Resources resources_;
  std::unique_ptr<LoopSource> loops_;
  WaitPolicy wait_;
  Series series_;
  std::unique_ptr<LiveHistogram> live_;
  LoopContext context_;
  std::uint32_t rounds_ = 0;
};

}  // namespace perftest
