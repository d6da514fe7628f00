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
       .fewest_frames = std::max(2 * flows.flows * std::min(flows.burst, 1000U), 50U)});
  if (confirmed_) rates.record(*confirmed_->trial);

  std::optional<Measurement> last;
  std::vector<std::pair<std::size_t, Measurement>> passed;
  if (confirmed_) passed.emplace_back(0, *std::exchange(confirmed_, std::nullopt));
  // No lower rate can mend a path that has died, or that lets nothing through.
  bool is_broken = false;
  for (std::size_t index = passed.size(); !stop_->raised(); ++index) {
    const auto trial = peer_->agree_on_trial(is_broken ? std::nullopt : rates.next());
    if (!trial) break;
    last = run_trial_(*trial);
    if (!last) {
      stop_->throw_if_raised();
      throw Error("a trial of --find-rate measured nothing");
    }
    is_broken = last->partial || last->trial->lost == last->trial->sent;
    rates.record(*last->trial);
    if (last->trial->is_full_length && rates.confirmation() == index)
      passed.emplace_back(index, *last);
  }

  const auto found = std::ranges::find(passed, rates.confirmation(),
                                       [](const auto& each) { return std::optional(each.first); });
  if (stop_->raised() && last) last->partial = is_broken = true;
  if (!is_broken && found != passed.end()) last = confirmed_ = std::move(found->second);
  if (!last) return last;
  last->search = std::make_shared<SearchResult>(rates.result());
  last->limit_per_second.reset();
  last->peak_messages_per_second.reset();
  last->messages_per_second.reset();
  last->bits_per_second.reset();
  if (confirmed_)
    last->messages_per_second =
        std::min(last->trial->offered_per_second, last->trial->sent_per_second) *
        (workload.bidirectional ? 2 : 1);
  else
    last->search->limit.reset();
  add_figures(*last, *plan_);
  return last;
}

TrialResult trial_result(const Trial& trial, const StreamPlan& plan, const Measurement& row,
                         const SideCounts& own, const SideCounts& theirs) {
  TrialResult result{.offered_per_second = trial.per_second,
                     .sent_per_second = trial.per_second * 2,
                     .seconds = in_seconds(trial.duration),
                     .is_full_length = trial.duration == plan.workload.timing->duration,
                     .lost = row.lost.value_or(0),
                     .dropped_by_sender = row.strays.value_or(Strays{}).unsent.value_or(0),
                     .dropped_by_receiver = row.dropped_by_receiver.value_or(0)};
  // With traffic both ways, the slower sender decides.
  for (const std::optional<Count>& sent : {own.sent, theirs.sent}) {
    if (!sent) continue;
    result.sent += sent->total;
    result.sent_per_second =
        std::min(result.sent_per_second, sent->span ? sent->span->per_second() : 0);
  }
  return result;
}

}  // namespace perftest
