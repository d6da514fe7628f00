#include "run/evidence_log.h"

#include <algorithm>

namespace perftest {

void EvidenceLog::add(const Row& row) {
  add_evidence(evidence_, row, *plan_);
  const double rate = row.messages_per_second.value_or(0);
  best_ = {std::max(best_.bits_per_second, row.bits(rate)),
           std::max(best_.messages_per_second, rate)};
  evidence_.missed_limits = misses_of_floors(plan_->output, best_);
}

Verdict EvidenceLog::add_period(const Row& row) {
  evidence_.rows.clear();
  best_ = {};
  add(row);
  Evidence period = evidence_;
  period.goes_on = true;
  Verdict verdict = judge(period);
  if (!first_bad_period_) first_bad_period_ = verdict.failure;
  return verdict;
}

Verdict EvidenceLog::verdict() const {
  Evidence whole = evidence_;
  if (!whole.stop) whole.stop = first_bad_period_;
  return judge(whole);
}

}  // namespace perftest
