#include "run/worker_pool.h"

#include <algorithm>
#include <iterator>

#include "host/realtime.h"
#include "result/merge.h"
#include "run/parallel_loop.h"
#include "workload/thread_plan.h"

namespace perftest {

WorkerPool::WorkerPool(const StreamPlan& plan, const std::vector<WorkerPlacement>& placements,
                       const Parts& parts)
    : plan_(&plan), clock_(&parts.local_host->clock()), workers_(plan.workload.threads) {
  parts.progress_set->use(workers_.size());
  parts.progress_set->carries_credits =
      (plan.workload.checks_streams() && !plan.queues.has_counters) ||
      plan.workload.reports_arrivals;
  for (const WorkerPlacement& placement : placements)
    if (placement.cpu) threads_.push_back(std::make_unique<PinnedThread>(*placement.cpu));
  for_each([&](std::uint32_t thread) {
    workers_[thread] = std::make_unique<Worker>(
        plan_for_thread(plan, thread), placements[thread],
        Worker::Parts{parts.local_host, parts.stop, &parts.progress_set->each()[thread],
                      qps_of_thread(plan.workload, thread).first, parts.has_live_histograms});
  });
}

void WorkerPool::run_before_other_tasks() {
  if (plan_->spins()) for_each([](std::uint32_t /*thread*/) { run_before_all_others(); });
}

std::vector<std::future<void>> WorkerPool::start(const std::function<void(std::uint32_t)>& job) {
  std::vector<std::future<void>> jobs;
  jobs.reserve(threads_.size());
  for (std::uint32_t thread = 0; thread < threads_.size(); ++thread)
    jobs.push_back(threads_[thread]->submit([job, thread] { job(thread); }));
  return jobs;
}

void WorkerPool::for_each(const std::function<void(std::uint32_t)>& job) {
  if (!has_threads()) job(0);
  std::vector<std::future<void>> jobs = start(job);
  for (const auto& each : jobs) each.wait();
  for (auto& each : jobs) each.get();
}

std::vector<QpAddress> WorkerPool::qp_addresses() const {
  std::vector<QpAddress> all;
  for (const auto& worker : workers_)
    std::ranges::copy(worker->connection().addresses(), std::back_inserter(all));
  return all;
}

std::vector<QpAddress> WorkerPool::connect(ControlProtocol& peer, const Control& control,
                                           const Stop& stop) {
  std::vector<QpAddress> all;
  for (const auto& worker : workers_)
    std::ranges::copy(worker->connection().connect(peer, control, stop), std::back_inserter(all));

  return all;
}

std::unique_ptr<Loop> WorkerPool::gather(const std::function<std::unique_ptr<Loop>(Worker&)>& make,
                                         Watchdog& watchdog) {
  if (!has_threads()) return make(*workers_.front());
  std::vector<ThreadLoop> loops(workers_.size());
  for_each([&](std::uint32_t thread) {
    loops[thread] = {threads_[thread].get(), make(*workers_[thread])};
  });
  return parallel_loop(std::move(loops), *plan_, *clock_, watchdog);
}

std::unique_ptr<Loop> WorkerPool::prepare(Step step, Watchdog& watchdog) {
  return gather([&](Worker& worker) { return worker.prepare(step); }, watchdog);
}

std::unique_ptr<Loop> WorkerPool::prepare_own_warm_up(std::size_t size_index, Watchdog& watchdog) {
  return gather([&](Worker& worker) { return worker.prepare_own_warm_up(size_index); }, watchdog);
}

std::vector<std::uint64_t> WorkerPool::series() const {
  std::vector<std::uint64_t> sum;
  for (const auto& worker : workers_)
    add_series(sum, worker->series().bins(), worker == workers_.front());
  return sum;
}

std::vector<const LiveHistogram*> WorkerPool::live() const {
  std::vector<const LiveHistogram*> each;
  for (const auto& worker : workers_)
    if (worker->live() != nullptr) each.push_back(worker->live());
  return each;
}

}  // namespace perftest
