#include "run/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/requirements.h"
#include "base/error.h"
#include "report/figures.h"

namespace perftest {

void Verdict::add(const Row& row) {
  for (const Requirement& requirement : plan_->output.requirements) {
    const auto miss = miss_of(requirement, row, *plan_);
    if (miss && misses_++ == 0) first_miss_ = *miss;
  }
  lost_ += row.lost.value_or(0);
  const auto is_empty = [&](const Row& part) {
    return plan_->workload.test.is_latency()
               ? !part.latency && plan_->has_figures()
               : part.messages == 0 || part.messages_per_second == 0.0;
  };
  const bool empty = is_empty(row);
  for (std::size_t thread = 0; thread < row.threads.size() && !empty && !plan_->raw; ++thread)
    if (is_empty(row.threads[thread]) && row.threads[thread].lost > 0U) dead_thread_ = thread;
  const BandwidthFigures figures(row, plan_->output);
  const auto judged = [&](std::optional<double> so_far, double figure) {
    return plan_->workload.for_ever ? std::min(so_far.value_or(figure), figure)
                                    : std::max(so_far.value_or(figure), figure);
  };
  bandwidth_ = judged(bandwidth_, figures.average);
  mpps_ = judged(mpps_, figures.mpps);
  // Senders come and go while a group's receiver listens.
  if (empty && !empty_size_ && !plan_->control.connectionless) empty_size_ = row.size_bytes;
  dead_flows_ +=
      static_cast<std::uint64_t>(std::ranges::count(row.flows, Health::dead, &FlowResult::health));
  strays_ = strays_ + row.strays.value_or(Strays{});
}

std::string Verdict::cause_of_loss() const {
  if (!plan_->raw)
    return fmt::format("{} drops what the path or the receiver cannot take",
                       name_in(transport_names, plan_->workload.transport));
  if (strays_.unsent > 0) return fmt::format("the sender's kernel dropped {}", *strays_.unsent);
  if (strays_.dropped_from_ring > 0)
    return fmt::format("the receiver's kernel dropped {} from its full ring",
                       *strays_.dropped_from_ring);
  if (const std::uint64_t misfits = strays_.too_short + strays_.oversized; misfits > 0)
    return fmt::format("{} came with another size", misfits);
  return {};
}

void Verdict::throw_unless_good() const {
  const Workload& workload = plan_->workload;
  const bool loss_is_a_result =
      workload.allows_loss ||
      (!workload.verifies &&
       ((workload.timing && !workload.test.is_latency()) || !workload.loads.empty()));
  if (dead_thread_)
    throw Error(fmt::format("all the messages of thread {} were lost", *dead_thread_),
                cause_of_loss());
  if (lost_ > 0 && (!loss_is_a_result || empty_size_ || dead_flows_ > 0))
    throw Error(fmt::format("{} {} lost", lost_, lost_ == 1 ? "message was" : "messages were"),
                cause_of_loss());
  if (empty_size_)
    throw Error(workload.test.metric == Metric::rule_rate
                    ? "no rule was timed"
                    : fmt::format("no message of {} bytes was measured", *empty_size_),
                {}, workload.timing ? "check the link, or give a longer --duration (-D)" : "");
  if (dead_flows_ > 0) throw Error(fmt::format("nothing came on {} of the flows", dead_flows_));
  if (misses_ > 0)
    throw Error(first_miss_ +
                (misses_ > 1 ? fmt::format("; {} more limits were missed", misses_ - 1) : ""));
  throw_below_limits();
}

void Verdict::throw_below_limits() const {
  const Output& output = plan_->output;
  if (!bandwidth_ && !plan_->role.passive() &&
      (output.least_bandwidth || output.least_mpps || !output.requirements.empty()))
    throw Error(
        "the run ended before its first row, so -w and -y have nothing to judge, nor has "
        "--require");
  if (bandwidth_ && output.least_bandwidth > bandwidth_)
    throw Error(fmt::format("the bandwidth of {:.2f} {} is below --limit_bw (-w), {}", *bandwidth_,
                            output.gigabits ? "Gbit/s" : "MiB/s", *output.least_bandwidth));
  if (mpps_ && output.least_mpps > mpps_)
    throw Error(fmt::format("the rate of {:.6f} Mpps is below --limit_msgrate (-y), {}", *mpps_,
                            *output.least_mpps));
}

}  // namespace perftest
