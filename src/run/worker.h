#pragma once

#include <memory>

#include "backend/backend.h"
#include "run/local_host.h"

namespace perftest {

// Owns one thread's connection, and makes the loop for each round on it.
class Worker {
 public:
  struct Parts {
    const LocalHost* local_host = nullptr;
    const Stop* stop = nullptr;
    Progress* progress = nullptr;
    std::uint32_t first_qp = 0;  // This counts over all the stream's workers.
    bool has_live_histogram = false;
  };

  Worker(StreamPlan plan, const WorkerPlacement& placement, const Parts& parts);

  [[nodiscard]] Connection& connection() const { return *connection_; }
  // The first receives are posted on return, and nothing has been sent.
  [[nodiscard]] std::unique_ptr<Loop> prepare(Step step);
  [[nodiscard]] std::unique_ptr<Loop> prepare_own_warm_up(std::size_t size_index);

  [[nodiscard]] const StreamPlan& plan() const { return plan_; }
  [[nodiscard]] const Series& series() const { return series_; }
  [[nodiscard]] const LiveHistogram* live() const { return live_.get(); }

 private:
  [[nodiscard]] RoundFacts facts_for(Step step) const;

  StreamPlan plan_;
  std::uint32_t first_qp_;
  std::unique_ptr<Connection> connection_;
  WaitPolicy wait_;
  Series series_;
  std::unique_ptr<LiveHistogram> live_;
  LoopContext context_;
  std::uint32_t rounds_ = 0;
};

}  // namespace perftest
