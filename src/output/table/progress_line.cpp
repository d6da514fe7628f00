#include "output/table/progress_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace perftest {
namespace {

std::string current_figure(const Plan& plan, const ProgressReading& progress) {
  const Workload& workload = plan.measured().workload;
  const double rate = progress.messages_per_second;
  if (rate <= 0) return "nothing gets through";
  if (workload.test.metric == Metric::bandwidth) {
    const bool gigabits = plan.output.gigabits;
    return fmt::format("{:.2f} {}",
                       in_bandwidth_unit(rate * workload.sizes.at(progress.size_index), gigabits),
                       bandwidth_unit(gigabits));
  }
  if (workload.test.metric != Metric::latency || workload.think_time > Duration::zero())
    return fmt::format("{:.0f} a second", rate);
  return fmt::format("{:.2f} usec on average", 1e6 / rate / (workload.test.is_ping_pong() ? 2 : 1));
}

double share_done(const Plan& plan, const ProgressReading& progress) {
  const Workload& workload = plan.measured().workload;
  if (workload.timing) return progress.seconds / in_seconds(workload.timing->duration);
  const bool counts_both_ways =
      !workload.test.is_latency() && plan.measured().role.sends && plan.measured().role.receives;
  const std::uint64_t each =
      workload.iterations + (workload.test.is_latency() ? workload.added_warm_up : 0);
  return static_cast<double>(progress.messages) /
         static_cast<double>(each * workload.qps * (counts_both_ways ? 2 : 1));
}

}  // namespace

std::string progress_line(const Plan& plan, const ProgressReading& progress, std::size_t columns,
                          bool coloured) {
  const double share = std::min(share_done(plan, progress), 1.0);
  std::string words =
      fmt::format(" {:3.0f}%  {}", std::floor(100 * share), current_figure(plan, progress));
  if (share > 0 && share < 1)
    words += fmt::format("  {:.0f} s left", std::ceil(progress.seconds * (1 - share) / share));
  if (const std::size_t sizes = plan.measured().workload.sizes.size(); sizes > 1)
    words += fmt::format("  (size {} of {})", progress.size_index + 1, sizes);

  constexpr std::size_t width = 20;
  if (words.size() + width + 3 > columns) return words.substr(0, columns);
  const auto filled = static_cast<std::size_t>(share * width);
  return fmt::format(" [{}{}{}{}]{}", coloured ? "\x1b[32m" : "", std::string(filled, '#'),
                     coloured ? "\x1b[0m" : "", std::string(width - filled, '.'), words);
}

}  // namespace perftest
