#pragma once

#include <optional>
#include <string>
#include <utility>

#include "result/requirements.h"
#include "result/verdict.h"
#include "workload/plan.h"

namespace perftest {

// Gathers a live run's evidence for the verdict, row by row.
class EvidenceLog {
 public:
  explicit EvidenceLog(const Plan& plan) : plan_(&plan), evidence_(evidence_of(plan)) {}

  void add(const Measurement& row);
  // An endless run keeps only its latest period and its first failure, so that its memory does not
  // grow. This gives the verdict on that period alone.
  [[nodiscard]] Verdict add_period(const Measurement& row);
  [[nodiscard]] bool has_period() const { return period_.has_value(); }
  // Judges the latest period again, with the loss of the shorter one that ended the run.
  void extend_period(const Measurement& rest);
  // Judges the latest period again, if the run made no progress for unusually long before its end.
  void add_last_wait(Duration without_progress);

  void stop(const Error& reason) { evidence_.stop = reason; }
  [[nodiscard]] bool has_stopped() const { return evidence_.stop.has_value(); }
  void hear_of_failure(std::string failure) { evidence_.peer_failure = std::move(failure); }
  [[nodiscard]] Verdict verdict() const;

 private:
  const Plan* plan_;
  Evidence evidence_;
  BestRates best_;
  std::optional<Measurement> period_;
  std::optional<Verdict> first_bad_period_;
};

}  // namespace perftest
