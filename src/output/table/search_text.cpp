#include "output/table/search_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "result/requirements.h"

namespace perftest {

std::string search_heading(const Output& output) {
  return fmt::format(" {:<8}{:>10}{:>16}{:>15}{:>11}{:>8}   {}\n", "#bytes", "loss goal",
                     fmt::format("rate[{}]", bandwidth_unit(output.gigabits)), "MsgRate[Mpps]",
                     "of line", "trials", "limit");
}

// A rate that is only what this test could try is marked as a lower bound.
std::string search_line(const Measurement& row, const Plan& plan) {
  const SearchResult& search = *row.search;
  const auto figure = [&](const std::optional<double>& value, int decimals, const char* unit = "") {
    if (!value || !search.limit) return std::string("?");
    return fmt::format("{}{:.{}f}{}", search.is_lower_bound() ? ">=" : "", *value, decimals, unit);
  };
  const double rate = row.messages_per_second.value_or(0);
  std::string limit = row.partial ? "cut short" : "no rate found";
  if (search.limit) limit = name_in(search_limit_names, *search.limit);
  std::ranges::replace(limit, '_', ' ');
  return fmt::format(" {:<8}{:>10}{:>16}{:>15}{:>11}{:>8}   {}\n", row.size_bytes,
                     fmt::format("{:g}%", 100 * search.loss_goal),
                     figure(in_bandwidth_unit(row.bytes(rate), plan.output.gigabits),
                            plan.output.gigabits ? 4 : 3),
                     figure(rate / 1e6, 6), figure(percent_of_line(row, rate, plan), 2, "%"),
                     search.trials.size(), limit);
}

std::string trials_text(const Measurement& row, const Output& output) {
  const auto shown = [&](double per_second) {
    return in_bandwidth_unit(row.bytes(per_second), output.gigabits);
  };
  std::string text =
      fmt::format("\n   Trials for a loss goal of {:g}%, in {}\n   {:>8}{:>14}{:>14}{:>12}{:>10}\n",
                  100 * row.search->loss_goal, bandwidth_unit(output.gigabits), "seconds",
                  "offered", "sent", "frames", "lost");
  for (const TrialResult& trial : row.search->trials)
    text += fmt::format("   {:>8.2f}{:>14.6g}{:>14.6g}{:>12}{:>10}  {}\n", trial.seconds,
                        shown(trial.offered_per_second), shown(trial.sent_per_second), trial.sent,
                        trial.lost, name_in(trial_outcome_names, row.search->outcome_of(trial)));
  return text;
}

}  // namespace perftest
