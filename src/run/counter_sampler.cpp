#include "run/counter_sampler.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

namespace perftest {

CounterSampler::CounterSampler(const Plan& plan, const LocalHost& local_host, Watchdog& watchdog)
    : plan_(&plan), watchdog_(&watchdog) {
  for (const PortInfo& port : local_host.ports()) folders_.insert(port.folder());
  counters_ = read_sums();
}

std::vector<std::uint64_t> CounterSampler::read_sums() const {
  std::vector<std::uint64_t> sums(plan_->output.counters.size());
  for (const std::string& folder : folders_)
    std::ranges::transform(sums, read_counters(folder, plan_->output.counters), sums.begin(),
                           std::plus());
  return sums;
}

void CounterSampler::begin() {
  if (!plan_->output.cpu_use) return;
  opening_ = closing_ = std::nullopt;
  began_at_ = steady_now();
  // A raw server's run starts with its first frame.
  if (plan_->measured().role.peer == PeerKind::unknown && !plan_->measured().role.leads)
    began_at_.reset();
  watchdog_->set_periodic_task([this] { return sample_cpus(); });
}

Deadline CounterSampler::sample_cpus() {
  const Instant now = steady_now();
  if (!began_at_ && watchdog_->progress_set().messages() == 0)
    return now + std::chrono::milliseconds(10);
  if (!began_at_) began_at_ = now;
  const Timing timing = *plan_->measured().workload.timing;
  const Instant opens_at = *began_at_ + timing.margin;
  const Instant closes_at = *began_at_ + timing.duration - timing.margin;
  if (now < opens_at) return opens_at;
  if (!opening_) opening_ = read_cpu_times();
  if (plan_->measured().workload.endless || closing_) return std::nullopt;
  if (now < closes_at) return closes_at;
  closing_ = read_cpu_times();
  return std::nullopt;
}

void CounterSampler::add_to(Measurement& row) {
  const auto& names = plan_->output.counters;
  // An endless run's traffic must not pause, and what its row misses is counted in the next.
  const auto is_cached = [](const std::string& name) { return name.starts_with("hw_counters/"); };
  if (!plan_->measured().workload.endless && std::ranges::any_of(names, is_cached))
    std::this_thread::sleep_for(counter_cache_time(*folders_.begin()));
  const auto before = std::exchange(counters_, read_sums());
  for (std::size_t index = 0; index < names.size(); ++index)
    row.counters.emplace_back(names[index],
                              counters_[index] - std::min(counters_[index], before[index]));

  watchdog_->set_periodic_task({});
  if (!opening_) return;
  const CpuTimes last = closing_ ? *closing_ : read_cpu_times();
  row.cpu_percent = percent_busy(std::exchange(*opening_, last), last);
}

}  // namespace perftest
