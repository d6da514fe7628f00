#include "run/rate_searches.h"

#include <algorithm>
#include <utility>

#include "result/fields.h"

namespace perftest {

RateSearches::RateSearches(const StreamPlan& plan, std::size_t size_index, ControlProtocol& peer,
                           const Stop& stop, RunTrial run_trial)
    : plan_(&plan),
      top_(&plan.paces.at(size_index)),
      peer_(&peer),
      stop_(&stop),
      run_trial_(std::move(run_trial)) {}

std::optional<Measurement> RateSearches::search(double loss_goal) {
  const Workload& workload = plan_->workload;
  const FlowSchedule& flows = plan_->raw->flow_schedule;
  RateSearch rates(
      {.loss_goal = loss_goal,
       .top_per_second = top_->per_second,
       .top = workload.has_rate_limit ? SearchLimit::rate_limit : SearchLimit::line_rate,
       .full_length = workload.timing->duration,
       .fewest_frames = std::max(2 * flows.flows * std::min(flows.burst, 1000U), 50U)},
      std::move(earlier_));

  // No lower rate can mend a path that has died, or that lets nothing through.
  bool is_broken = false;
  while (!stop_->raised()) {
    const auto trial = peer_->agree_on_trial(is_broken ? std::nullopt : rates.next());
    if (!trial) break;
    last_ = run_trial_(*trial);
    if (!last_) {
      stop_->throw_if_raised();
      throw Error("a trial of --find-rate measured nothing");
    }
    const TrialResult& outcome = *last_->trial;
    is_broken = last_->partial || outcome.lost == outcome.sent;
    if (outcome.is_full_length && outcome.lost_share() <= workload.loss_goals.back())
      may_confirm_.emplace(rates.trials().size(), *last_);
    rates.record(outcome);
  }
  earlier_ = rates.trials();

  const auto confirmation = is_broken || stop_->raised() ? std::nullopt : rates.confirmation();
  std::optional<Measurement> row = confirmation ? may_confirm_.at(*confirmation) : last_;
  if (!row) return row;
  row->partial = row->partial || stop_->raised();
  row->search = std::make_shared<SearchResult>(rates.result());
  row->limit_per_second.reset();
  row->peak_messages_per_second.reset();
  row->messages_per_second.reset();
  row->bits_per_second.reset();
  if (confirmation)
    row->messages_per_second = row->trial->proven_per_second() * (workload.bidirectional ? 2 : 1);
  else
    row->search->limit.reset();
  add_figures(*row, *plan_);
  return row;
}

TrialResult trial_result(const Trial& trial, const StreamPlan& plan, const Measurement& row,
                         const SideCounts& own, const SideCounts& theirs) {
  TrialResult result{.offered_per_second = trial.per_second,
                     .sent_per_second = trial.per_second * 2,
                     .seconds = in_seconds(trial.duration),
                     .is_full_length = trial.duration == plan.workload.timing->duration,
                     .lost = row.lost.value_or(0),
                     .dropped_by_sender = row.strays.value_or(Strays{}).unsent.value_or(0),
                     .dropped_by_receiver = row.dropped_by_receiver.value_or(0),
                     .catches_up = trial.catches_up};
  result.dropped_by_receiver =
      std::min(result.lost,
               result.dropped_by_receiver + own.dropped_by_interface + theirs.dropped_by_interface);
  // With traffic both ways, the slower sender decides.
  for (const auto& [sent, received] :
       {std::pair(own.sent, theirs.received), std::pair(theirs.sent, own.received)}) {
    if (!sent) continue;
    if (received && received->total < sent->total)
      result.worst_lost_share =
          std::max(result.worst_lost_share,
                   1 - (static_cast<double>(received->total) / static_cast<double>(sent->total)));
    result.sent += sent->total;
    result.sent_per_second =
        std::min(result.sent_per_second, sent->span ? sent->span->per_second() : 0);
  }
  return result;
}

}  // namespace perftest
