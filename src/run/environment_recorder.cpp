#include "run/environment_recorder.h"

#include <algorithm>
#include <ctime>
#include <thread>

#include "host/counters.h"
#include "host/pause_counters.h"

namespace perftest {
namespace {

Duration time_on_cpu() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

OffCpuTimer::OffCpuTimer(Progress& progress) : progress_(&progress), ran_before_(time_on_cpu()) {}

OffCpuTimer::~OffCpuTimer() {
  const Duration elapsed = steady_now() - began_at_;
  progress_->off_cpu += std::max(elapsed - (time_on_cpu() - ran_before_), Duration::zero());
}

// With several devices, the one whose PCIe link is most degraded represents them all.
EnvironmentRecorder::EnvironmentRecorder(const Plan& plan, const LocalHost& local_host)
    : plan_(&plan), interface_(local_host.port().interface) {
  std::vector<Conditions> each;
  for (const PortInfo& port : local_host.ports()) {
    each.push_back(read_conditions(port.folders(), current_cpu()));
    each.back().link_bits_per_second = port.link_bits_per_second;
    if (!port.sysfs_path.empty() && std::ranges::count(port_folders_, port.folder()) == 0)
      port_folders_.push_back(port.folder());
  }
  conditions_ = std::ranges::min(each, {}, [](const Conditions& port) {
    return port.pcie_gigatransfers.value_or(1) * port.pcie_lanes.value_or(1) /
           port.best_pcie_gigatransfers.value_or(1) / port.best_pcie_lanes.value_or(1);
  });
  // With several devices, each thread is on its own device's NUMA node.
  if (each.size() > 1)
    conditions_.device_numa_node = conditions_.traffic_numa_node = conditions_.numa_distance =
        std::nullopt;
  // The farthest GPU represents them all. Data Direct has its own path, which the PCI tree omits.
  if (!local_host.gpus().empty()) {
    const Gpu& gpu = *std::ranges::max_element(local_host.gpus(), {}, &Gpu::path);
    conditions_.gpu_index = gpu.facts.index;
    if (gpu.path && gpu.nearest_path && !plan.measured().memory.gpu->data_direct &&
        plan.measured().memory.gpu->memory != CudaMemory::host) {
      conditions_.gpu_path = static_cast<double>(*gpu.path);
      conditions_.nearest_gpu_index = gpu.nearest_index;
      conditions_.nearest_gpu_path = static_cast<double>(*gpu.nearest_path);
    }
  }
  if (!plan.measured().fabric) conditions_.mtu_bytes = plan.measured().path.mtu_bytes;
  if (!plan.measured().raw && !plan.measured().fabric)
    conditions_.port_mtu_bytes = local_host.port().capabilities.active_mtu_bytes;
  if (plan.measured().memory.relaxed_ordering &&
      is_slow_with_relaxed_ordering(local_host.port().sysfs_path))
    conditions_.slow_relaxed_ordering = 1;
  local_host.backend().add_conditions(plan.measured(), conditions_);
  conditions_.threads = plan.busy_threads();
  conditions_.cores = local_host.port().capabilities.cores;
  at_first_ = counters();
}

Counters EnvironmentRecorder::counters() const {
  Counters counters = interface_ ? read_pause_counters(*interface_) : Counters();
  for (const std::string& folder : port_folders_)
    for (const auto& [name, value] : read_error_counters(folder)) counters[name] += value;
  return counters;
}

void EnvironmentRecorder::loop_ended(Duration elapsed, const ProgressSet& progress_set) {
  conditions_.loop_seconds = conditions_.loop_seconds.value_or(0) + in_seconds(elapsed);
  // With --events the thread sleeps on purpose, so its time off the CPU is not recorded.
  if (!plan_->measured().queues.events)
    conditions_.descheduled_seconds =
        conditions_.descheduled_seconds.value_or(0) +
        in_seconds(std::ranges::max_element(progress_set.each(), {}, &Progress::off_cpu)->off_cpu);
}

void EnvironmentRecorder::stream_ended(const SideCounts& side_counts,
                                       const ProgressSet& progress_set) {
  const bool runs_flat_out = !plan_->measured().workload.test.is_latency() &&
                             plan_->measured().paces.empty() && !plan_->measured().queues.events;
  if (!runs_flat_out || !side_counts.sent || side_counts.sent->total == 0) return;
  const auto messages = static_cast<double>(side_counts.sent->total);
  double polls = 0;
  for (const Progress& progress : progress_set.each())
    polls += static_cast<double>(progress.empty_polls());
  if (conditions_.sent_messages &&
      polls / messages > *conditions_.empty_polls / *conditions_.sent_messages)
    return;
  conditions_.sent_size_bytes = side_counts.size_bytes;
  conditions_.sent_messages = messages;
  conditions_.empty_polls = polls;
}

Conditions EnvironmentRecorder::end_period() {
  const Conditions period = conditions_;
  conditions_.loop_seconds = conditions_.descheduled_seconds = std::nullopt;
  return period;
}

Conditions EnvironmentRecorder::conditions() const {
  Conditions conditions = conditions_;
  Duration cached{};
  for (const std::string& folder : port_folders_)
    cached = std::max(cached, counter_cache_time(folder));
  std::this_thread::sleep_for(cached);
  // A counter that was reset during the run is left out.
  for (const auto& [name, value] : counters())
    if (const auto first = at_first_.find(name); first != at_first_.end() && value >= first->second)
      conditions.counters[name] = value - first->second;
  return conditions;
}

}  // namespace perftest
