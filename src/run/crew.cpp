#include "run/crew.h"

#include <algorithm>
#include <iterator>

#include "host/realtime.h"
#include "measure/merge.h"
#include "parameters/thread_plan.h"
#include "run/team_traffic.h"

namespace perftest {

Crew::Crew(const Plan& plan, const Station& station, Watchdog& watchdog)
    : plan_(&plan), station_(&station), watchdog_(&watchdog), workers_(plan.workload.threads) {
  std::vector<Site> sites = station.sites_for(plan);
  Pulses& pulses = watchdog.pulses();
  pulses.use(workers_.size());
  pulses.trade_credits = plan.workload.checks_streams() || plan.workload.reports_arrivals;
  for (const Site& site : sites) {
    if (!site.cpu) continue;
    cpus_.insert(*site.cpu);
    if (hands_.size() < workers_.size()) hands_.push_back(std::make_unique<Hand>(*site.cpu));
  }
  for_each([&](std::uint32_t thread) {
    workers_[thread] = std::make_unique<Worker>(
        plan_for_thread(plan, thread), std::move(sites[thread]),
        Worker::Parts{&station, &watchdog.stop(), &pulses.each()[thread],
                      share_of(plan.workload.qps, thread, plan.workload.threads).first});
  });
  if (!plan.background.empty())
    background_ = std::make_unique<Background>(plan.background.front(), std::move(sites.back()),
                                               station, watchdog.stop());

  if (!plan.realtime || plan.role.passive()) return;
  lock_all_memory();
  for_each([](std::uint32_t /*thread*/) { run_before_all_others(); });
}

void Crew::for_each(const std::function<void(std::uint32_t)>& job) {
  if (!has_threads()) job(0);
  std::vector<std::future<void>> jobs;
  jobs.reserve(hands_.size());
  for (std::uint32_t thread = 0; thread < hands_.size(); ++thread)
    jobs.push_back(hands_[thread]->give([&job, thread] { job(thread); }));
  for (const auto& each : jobs) each.wait();
  for (auto& each : jobs) each.get();
}

std::vector<QpAddress> Crew::qp_addresses() const {
  std::vector<QpAddress> all;
  for (const auto& worker : workers_)
    all.insert(all.end(), worker->qp_addresses().begin(), worker->qp_addresses().end());
  return all;
}

std::vector<QpAddress> Crew::connect(Dialect& peer) {
  std::vector<QpAddress> all;
  for (const auto& worker : workers_)
    std::ranges::copy(worker->connect(peer), std::back_inserter(all));
  if (background_) background_->connect(peer);
  return all;
}

std::unique_ptr<Traffic> Crew::gather(
    const std::function<std::unique_ptr<Traffic>(Worker&)>& make) {
  if (!has_threads()) return make(*workers_.front());
  std::vector<Teammate> team(workers_.size());
  for_each([&](std::uint32_t thread) {
    team[thread] = {hands_[thread].get(), make(*workers_[thread])};
  });
  return team_traffic(std::move(team), *plan_, station_->clock(), *watchdog_);
}

std::unique_ptr<Traffic> Crew::prepare(Step step) {
  return gather([&](Worker& worker) { return worker.prepare(step); });
}

std::unique_ptr<Traffic> Crew::prepare_own_warm_up(std::size_t size_index) {
  return gather([&](Worker& worker) { return worker.prepare_own_warm_up(size_index); });
}

std::vector<std::uint64_t> Crew::series() const {
  std::vector<std::uint64_t> sum;
  for (const auto& worker : workers_)
    add_series(sum, worker->series().slots(), worker == workers_.front());
  return sum;
}

std::vector<const LiveHistogram*> Crew::live() const {
  std::vector<const LiveHistogram*> each;
  for (const auto& worker : workers_)
    if (worker->live() != nullptr) each.push_back(worker->live());
  return each;
}

}  // namespace perftest
