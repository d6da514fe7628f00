#include <fmt/ranges.h>

#include <set>

#include "options/features/features.h"

namespace perftest {

namespace {

using namespace tools;

// The goals are kept in percent, so that their text reads back exactly.
Value loss_goals() {
  const auto read = [](std::string_view input) {
    constexpr auto percent = std::to_array<Unit>({{"", 1}, {"%", 1}});
    constexpr std::size_t most_goals = 8;
    std::set<double> goals;
    for (const std::string& part : split(input, ',')) {
      const auto goal = parse_scaled(part, percent);
      // A bare 0.5 could be half of the frames, or half a percent.
      if (!goal || *goal < 0 || *goal >= 100 || (*goal > 0 && !contains(part, "%")))
        throw Error(fmt::format("'{}' is not a loss goal, such as 0 or 0.5%",
                                printable(part, longest_shown)));
      goals.insert(*goal + 0.0);
    }
    if (goals.size() > most_goals)
      throw Error(fmt::format("it has more than {} goals", most_goals));
    return std::optional(std::vector(goals.begin(), goals.end()));
  };
  return parsed(
      &Options::loss_goal_percents, "loss,...", "", read,
      [](const std::vector<double>& goals) { return fmt::format("{}%", fmt::join(goals, "%,")); });
}

void check_rate_search(const Options& options) {
  if (!options.loss_goal_percents || !options.test.raw) return;
  refuse_both(options.role.has_value(), "--find-rate", "--client or --server",
              "the sender must learn what arrived, so name the server's host instead");
  refuse_both(options.limiter == Limiter::packet_pacing, "--find-rate", "--rate_limit_type PP",
              "each trial has a rate of its own");
}

void plan_rate_search(const Planning& planning) {
  if (!planning.options.loss_goal_percents) return;
  Workload& workload = planning.stream.workload;
  for (const double percent : *planning.options.loss_goal_percents)
    workload.loss_goals.push_back(percent / 100);
}

}  // namespace

// clang-format off
Feature rate_search_feature() {
  return {.title = "The highest rate", .options = {
    {.name = "find-rate", .value = loss_goals(), .tools = raw_bandwidth, .scope = Scope::shared,
     .excludes = {{"iters", "its trials run by time, so give --duration (-D)"},
                  {"margin", "a trial counts every frame"},
                  {"warm-up", "the short trials come first"},
                  {"run_infinitely", "a search ends"}},
     .setting = {"workload.loss_goals", &Workload::loss_goals, incidental},
     .help = "For each of these loss goals, such as 0,0.5%, find the highest rate that meets it. -D is the length of the trial that confirms it (default 5)"},
  }, .check = check_rate_search, .plan = plan_rate_search};
}
// clang-format on

}  // namespace perftest
