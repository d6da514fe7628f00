#include "run/evidence_log.h"

#include <algorithm>

#include "run/measurement_context.h"

namespace perftest {

void EvidenceLog::add(const Measurement& row) {
  add_evidence(evidence_, row, *plan_);
  const double rate = row.messages_per_second.value_or(0);
  best_ = {std::max(best_.bits_per_second, row.bits(rate)),
           std::max(best_.messages_per_second, rate)};
  evidence_.missed_limits = misses_of_floors(plan_->output, best_);
}

Verdict EvidenceLog::add_period(const Measurement& row) {
  evidence_.rows.clear();
  best_ = {};
  add(row);
  Evidence period = evidence_;
  period.goes_on = true;
  Verdict verdict = judge(period);
  if (!first_bad_period_ && verdict.failure) first_bad_period_ = verdict;
  period_ = row;
  return verdict;
}

void EvidenceLog::extend_period(const Measurement& rest) {
  if (rest.lost.value_or(0) == 0 && !rest.stopped_at && !rest.latency && rest.stalled_seconds == 0)
    return;
  Measurement both = *period_;
  if (both.latency && rest.latency) both.latency->samples.add(rest.latency->samples);
  if (both.load && rest.load) both.load->unsent += rest.load->unsent;
  if (rest.lost) both.lost = both.lost.value_or(0) + *rest.lost;
  both.offered_messages += rest.offered_messages;
  if (rest.dropped_by_receiver)
    both.dropped_by_receiver = both.dropped_by_receiver.value_or(0) + *rest.dropped_by_receiver;
  both.stopped_at = rest.stopped_at;
  if (rest.stalled_seconds > 0) count_stall(both, plan_->measured(), rest.stalled_seconds);
  if (plan_->measured().workload.is_one_endless_round() && !rest.flows.empty())
    both.flows = rest.flows;
  static_cast<void>(add_period(both));
}

void EvidenceLog::add_last_wait(Duration without_progress) {
  if (!period_) return;
  const StreamPlan& stream = plan_->measured();
  Duration usual = stream.longest_pause(0);
  // A stream shows its progress only at each signalled completion.
  if (const double rate = period_->messages_per_second.value_or(0);
      rate > 0 && !stream.workload.test.is_latency())
    usual += std::chrono::duration_cast<Duration>(std::chrono::duration<double>(
        stream.queues.cq_moderation.front() * (stream.workload.qps / rate)));
  Measurement period = *period_;
  add_stall(period, stream, without_progress - usual);
  if (period.stalled_seconds > period_->stalled_seconds) static_cast<void>(add_period(period));
}

Verdict EvidenceLog::verdict() const {
  Evidence whole = evidence_;
  if (whole.stop || !first_bad_period_) return judge(whole);
  whole.stop = first_bad_period_->failure;
  Verdict verdict = judge(whole);
  verdict.is_own_limit = first_bad_period_->is_own_limit;
  return verdict;
}

}  // namespace perftest
