#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "control/control_protocol.h"
#include "result/measurement.h"
#include "workload/stream_plan.h"

namespace perftest {

// The searches of --find-rate for one size. The side that drives the test chooses each trial, and
// both sides derive the same rows from the outcomes.
class RateSearches {
 public:
  // It runs one round, and gives its row with `trial` set.
  using RunTrial = std::function<std::optional<Measurement>(const Trial&)>;

  RateSearches(const StreamPlan& plan, std::size_t size_index, ControlProtocol& peer,
               const Stop& stop, RunTrial run_trial);

  // Call this for each goal in rising order, since a rate that meets one also meets the next.
  [[nodiscard]] std::optional<Measurement> search(double loss_goal);

 private:
  const StreamPlan* plan_;
  const Pace* top_;
  ControlProtocol* peer_;
  const Stop* stop_;
  RunTrial run_trial_;
  std::vector<TrialResult> earlier_;
  std::map<std::size_t, Measurement> may_confirm_;  // The key is the trial's place among those.
  std::optional<Measurement> last_;
};

// Says what a round was as a trial.
[[nodiscard]] TrialResult trial_result(const Trial& trial, const StreamPlan& plan,
                                       const Measurement& row, const SideCounts& own,
                                       const SideCounts& theirs);

}  // namespace perftest
