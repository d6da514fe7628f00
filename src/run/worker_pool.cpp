#include "run/worker_pool.h"

#include <algorithm>
#include <iterator>

#include "host/realtime.h"
#include "parameters/thread_plan.h"
#include "result/merge.h"
#include "run/parallel_loop.h"

namespace perftest {

WorkerPool::WorkerPool(const Plan& plan, const LocalHost& local_host, Watchdog& watchdog)
    : plan_(&plan),
      local_host_(&local_host),
      watchdog_(&watchdog),
      workers_(plan.workload.threads) {
  std::vector<WorkerPlacement> placements = local_host.placements_for(plan);
  ProgressSet& progress_set = watchdog.progress_set();
  progress_set.use(workers_.size());
  progress_set.carries_credits = (plan.workload.checks_streams() && !plan.queues.has_counters) ||
                                 plan.workload.reports_arrivals;
  for (const WorkerPlacement& placement : placements) {
    if (!placement.cpu) continue;
    cpus_.insert(*placement.cpu);
    if (threads_.size() < workers_.size())
      threads_.push_back(std::make_unique<PinnedThread>(*placement.cpu));
  }
  for_each([&](std::uint32_t thread) {
    workers_[thread] = std::make_unique<Worker>(
        plan_for_thread(plan, thread), std::move(placements[thread]),
        Worker::Parts{&local_host, &watchdog.stop(), &progress_set.each()[thread],
                      qps_of_thread(plan.workload, thread).first});
  });
  if (!plan.background.empty())
    background_ = std::make_unique<Background>(
        plan.background.front(), std::move(placements.back()), local_host, watchdog.stop());

  if (!plan.realtime || plan.role.passive()) return;
  lock_all_memory();
  for_each([](std::uint32_t /*thread*/) { run_before_all_others(); });
}

void WorkerPool::for_each(const std::function<void(std::uint32_t)>& job) {
  if (!has_threads()) job(0);
  std::vector<std::future<void>> jobs;
  jobs.reserve(threads_.size());
  for (std::uint32_t thread = 0; thread < threads_.size(); ++thread)
    jobs.push_back(threads_[thread]->submit([&job, thread] { job(thread); }));
  for (const auto& each : jobs) each.wait();
  for (auto& each : jobs) each.get();
}

std::vector<QpAddress> WorkerPool::qp_addresses() const {
  std::vector<QpAddress> all;
  for (const auto& worker : workers_)
    all.insert(all.end(), worker->qp_addresses().begin(), worker->qp_addresses().end());
  return all;
}

std::vector<QpAddress> WorkerPool::connect(ControlProtocol& peer) {
  std::vector<QpAddress> all;
  for (const auto& worker : workers_)
    std::ranges::copy(worker->connect(peer), std::back_inserter(all));
  if (background_) background_->connect(peer);
  return all;
}

std::unique_ptr<Loop> WorkerPool::gather(
    const std::function<std::unique_ptr<Loop>(Worker&)>& make) {
  if (!has_threads()) return make(*workers_.front());
  std::vector<ThreadLoop> loops(workers_.size());
  for_each([&](std::uint32_t thread) {
    loops[thread] = {threads_[thread].get(), make(*workers_[thread])};
  });
  return parallel_loop(std::move(loops), *plan_, local_host_->clock(), *watchdog_);
}

std::unique_ptr<Loop> WorkerPool::prepare(Step step) {
  return gather([&](Worker& worker) { return worker.prepare(step); });
}

std::unique_ptr<Loop> WorkerPool::prepare_own_warm_up(std::size_t size_index) {
  return gather([&](Worker& worker) { return worker.prepare_own_warm_up(size_index); });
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
