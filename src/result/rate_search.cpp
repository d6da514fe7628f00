#include "result/rate_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace perftest {
namespace {

// From this trial on, the search settles for the rough width.
constexpr std::size_t narrowing_trials = 13;
constexpr std::size_t most_trials = 30;
// What a sender can do varies from trial to trial, so a finer search would only chase noise.
constexpr double rough_width = 0.03;
constexpr double widest_gap_to_overload = 0.05;
// The rest of the width is for a sender that falls a little short in the confirming trial.
constexpr double aimed_width = 0.6 * RateSearch::width;

bool is_senders_fault(TrialOutcome outcome) {
  return outcome == TrialOutcome::underfilled || outcome == TrialOutcome::inconclusive;
}

}  // namespace

// Loss beyond the goal counts even in an underfilled trial, since less traffic cannot explain it.
// But a sender that catches up sends bursts, and those may.
TrialOutcome SearchResult::outcome_of(const TrialResult& trial) const {
  if (trial.lost_share() > loss_goal)
    return trial.catches_up ? TrialOutcome::inconclusive : TrialOutcome::lossy;
  return trial.sent_per_second < RateSearch::least_fill * trial.offered_per_second
             ? TrialOutcome::underfilled
             : TrialOutcome::passed;
}

struct RateSearch::Bounds {
  const TrialResult* upper = nullptr;  // This is the slowest trial that did not pass.
  const TrialResult* lower = nullptr;  // This is the fastest below it that did.
  // A buffer on the path can hide an excess for the length of a short trial.
  bool distrusts_short_trials = false;
  int failures_in_a_row = 0;
  int passes_in_a_row = 0;
};

// A sender that was only interrupted may do better at a second try, or a third if it came close.
bool RateSearch::must_repeat(std::size_t index) const {
  int tries = 0;
  bool came_close = false;
  for (std::size_t each = index + 1; each-- > 0; ++tries) {
    const TrialResult& trial = result_.trials[each];
    if (!is_senders_fault(result_.outcome_of(trial)) ||
        trial.offered_per_second != result_.trials[index].offered_per_second)
      break;
    came_close = came_close || trial.sent_per_second > 0.9 * trial.offered_per_second;
  }
  return tries > 0 && tries < (came_close ? 3 : 2);
}

RateSearch::Bounds RateSearch::bounds() const {
  Bounds bounds;
  for (std::size_t index = 0; index < result_.trials.size(); ++index) {
    const TrialResult& trial = result_.trials[index];
    const TrialOutcome outcome = result_.outcome_of(trial);
    if (must_repeat(index)) continue;
    if (outcome == TrialOutcome::passed) {
      ++bounds.passes_in_a_row;
      bounds.failures_in_a_row = 0;
      continue;
    }
    ++bounds.failures_in_a_row;
    bounds.passes_in_a_row = 0;
    if (bounds.upper == nullptr || trial.offered_per_second <= bounds.upper->offered_per_second)
      bounds.upper = &trial;
    // The short trials that failed before it say nothing against this one's guess.
    if (trial.is_full_length && outcome == TrialOutcome::lossy &&
        !std::exchange(bounds.distrusts_short_trials, true))
      bounds.failures_in_a_row = 1;
  }
  for (const TrialResult& trial : result_.trials) {
    const double rate = trial.offered_per_second;
    if (result_.outcome_of(trial) == TrialOutcome::passed &&
        (trial.is_full_length || !bounds.distrusts_short_trials) &&
        (bounds.upper == nullptr || rate < bounds.upper->offered_per_second) &&
        (bounds.lower == nullptr || rate >= bounds.lower->offered_per_second))
      bounds.lower = &trial;
  }
  return bounds;
}

// A sender that has been much faster in another trial was only interrupted in this one.
double RateSearch::running_rate(const TrialResult& trial) const {
  const double best =
      std::ranges::max(result_.trials, {}, &TrialResult::sent_per_second).sent_per_second;
  return best > 1.1 * trial.offered_per_second ? trial.offered_per_second : trial.sent_per_second;
}

double RateSearch::delivered_within_goal(const TrialResult& trial) const {
  return running_rate(trial) * (1 - std::max(trial.lost_share(), trial.worst_lost_share)) /
         (1 - rules_.loss_goal);
}

// What the upper trial delivered is the best guess. Each further failure takes a longer step down.
double RateSearch::below(const Bounds& bounds) const {
  const TrialResult& upper = *bounds.upper;
  const bool is_lossy = result_.outcome_of(upper) == TrialOutcome::lossy;
  const double guess = is_lossy ? delivered_within_goal(upper) * (1 - (0.49 * aimed_width))
                                : running_rate(upper) * (1 - (0.5 * rough_width));
  const double step =
      std::min(0.98 * aimed_width * std::pow(4, std::max(bounds.failures_in_a_row - 2, 0)), 0.75);
  return std::min(guess, upper.offered_per_second * (1 - step));
}

std::optional<Trial> RateSearch::next() const {
  const std::vector<TrialResult>& trials = result_.trials;
  const double full = in_seconds(rules_.full_length);
  const auto trial_at = [&](double per_second, bool is_full_length) {
    // A short trial must still resolve the width.
    const double seconds =
        std::max({full / 10, 0.5, std::max<double>(5 / width, rules_.fewest_frames) / per_second});
    return Trial{per_second,
                 is_full_length || seconds >= full
                     ? rules_.full_length
                     : std::chrono::ceil<Duration>(std::chrono::duration<double>(seconds))};
  };
  if (trials.empty()) return trial_at(rules_.top_per_second, false);
  const std::size_t own_trials = trials.size() - first_own_;
  if (own_trials >= most_trials) return std::nullopt;
  if (must_repeat(trials.size() - 1)) {
    Trial again = trial_at(trials.back().offered_per_second, trials.back().is_full_length);
    again.catches_up = result_.outcome_of(trials.back()) == TrialOutcome::underfilled;
    return again;
  }

  const Bounds found = bounds();
  if (found.lower == nullptr && found.upper == nullptr)
    return trial_at(rules_.top_per_second, false);
  if (found.lower == nullptr) {
    // A path that loses frames at every rate would pass by chance in a trial with few of them.
    const double floor =
        std::max(trials.front().sent_per_second * (1 - trials.front().lost_share()) / 100,
                 rules_.fewest_frames / full);
    if (found.upper->offered_per_second <= floor) return std::nullopt;
    return trial_at(std::max(below(found), floor), found.distrusts_short_trials);
  }
  const double lower = found.lower->offered_per_second;
  if (found.upper == nullptr && lower < rules_.top_per_second)
    return trial_at(rules_.top_per_second, false);
  const double upper = found.upper != nullptr ? found.upper->offered_per_second : lower;
  const bool is_below_sender =
      found.upper != nullptr && is_senders_fault(result_.outcome_of(*found.upper));
  const double reach = is_below_sender ? std::min(upper, running_rate(*found.upper)) : upper;
  const bool is_rough = is_below_sender || own_trials >= narrowing_trials;
  if (lower >= reach * (1 - (is_rough ? rough_width : aimed_width)) ||
      own_trials + 4 >= most_trials)
    return found.lower->is_full_length ? std::nullopt : std::optional(trial_at(lower, true));

  // The guess was near the truth, so the first steps up from it are small.
  const double step = 0.99 * aimed_width * std::pow(4, found.passes_in_a_row - 1);
  const double halfway = std::sqrt(lower * reach);
  double rate = found.passes_in_a_row > 0 ? std::min(lower * (1 + step), halfway) : halfway;
  if (const double guess = below(found); found.failures_in_a_row == 1 && guess > lower)
    rate = std::max(guess, std::min(lower * (1 + (0.99 * aimed_width)), halfway));
  return trial_at(rate, found.distrusts_short_trials);
}

std::optional<std::size_t> RateSearch::confirmation() const {
  const Bounds found = bounds();
  if (found.lower == nullptr || !found.lower->is_full_length) return std::nullopt;
  return static_cast<std::size_t>(found.lower - result_.trials.data());
}

SearchLimit RateSearch::limit_shown_by(const TrialResult& upper) const {
  const auto passes_without = [&](std::uint64_t dropped) {
    TrialResult rest = upper;
    rest.lost -= std::min(rest.lost, dropped);
    return result_.outcome_of(rest) != TrialOutcome::lossy;
  };
  if (passes_without(0)) return SearchLimit::sender;
  if (passes_without(upper.dropped_by_sender)) return SearchLimit::egress_queue;
  return passes_without(upper.dropped_by_sender + upper.dropped_by_receiver) ? SearchLimit::receiver
                                                                             : SearchLimit::network;
}

SearchResult RateSearch::result() const {
  SearchResult result = result_;
  const Bounds found = bounds();
  result.trials.clear();
  for (std::size_t index = 0; const TrialResult& trial : result_.trials)
    if (index++ >= first_own_ || &trial == found.lower || &trial == found.upper)
      result.trials.push_back(trial);
  if (!confirmation()) return result;
  result.limit = found.upper != nullptr ? limit_shown_by(*found.upper) : rules_.top;
  if (found.upper != nullptr && result.limit != SearchLimit::sender)
    result.width = 1 - (found.lower->proven_per_second() / found.upper->offered_per_second);
  if (result.limit != SearchLimit::sender) return result;

  // A sender that was interrupted is not the limit, if the overloaded path delivered as much.
  const double rate = found.lower->proven_per_second();
  for (const TrialResult& trial : result_.trials) {
    const double gap = 1 - (rate / delivered_within_goal(trial));
    if (result_.outcome_of(trial) == TrialOutcome::lossy && trial.sent_per_second > 1.1 * rate &&
        std::abs(gap) <= widest_gap_to_overload) {
      result.limit = limit_shown_by(trial);
      result.width = std::max(gap, rough_width);
    }
  }
  return result;
}

std::optional<std::string> describe_limit(const SearchResult& search, std::uint64_t size_bytes) {
  const std::string row =
      fmt::format("at {} bytes and a loss goal of {:g}%", size_bytes, 100 * search.loss_goal);
  if (search.limit == SearchLimit::sender)
    return row +
           " the sender was the limit, so the network may carry more; its CPU, its port or flow "
           "control held it back";
  if (search.limit == SearchLimit::egress_queue)
    return row +
           " the sender's own egress queue dropped the frames, so the limit is its port or a "
           "shaper there";
  if (search.limit == SearchLimit::receiver)
    return row + " our own receiver was the limit, so the network may carry more";
  if (search.width > RateSearch::width)
    return row + fmt::format(" the trials varied, and the rate is known only to {:.2g}%",
                             100 * *search.width);
  return std::nullopt;
}

}  // namespace perftest
