#include "run/local_host.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

#include "host/counters.h"
#include "memory/payload.h"
#include "options/make_plan.h"
#include "run/backends.h"
#include "util/text.h"

namespace perftest {

namespace {

// Keeps the lower MTUs and read limits of the two devices. Link rates add up.
void combine(Capabilities& all, const Capabilities& more) {
  for (const auto limit : {&Capabilities::active_mtu_bytes, &Capabilities::default_mtu_bytes,
                           &Capabilities::max_outstanding_reads, &Capabilities::max_message_bytes,
                           &Capabilities::max_qps, &Capabilities::max_queue_depth,
                           &Capabilities::max_shared_queue_depth, &Capabilities::max_completions,
                           &Capabilities::max_sge, &Capabilities::max_sge_rd, &Capabilities::pkeys,
                           &Capabilities::vectors, &Capabilities::ports})
    all.*limit = std::min(all.*limit, more.*limit);
  // libfabric's domains must agree, since one plan serves them all.
  std::erase_if(all.endpoints, [&](const EndpointCapabilities& endpoint) {
    return std::ranges::count(more.endpoints, endpoint.type, &EndpointCapabilities::type) == 0;
  });
  refuse_if(!all.provider.empty() && all.endpoints.empty(),
            "the devices have no type of endpoint in common");
  all.has_atomics = all.has_atomics && more.has_atomics;
  all.reorder_depths.dc = std::min(all.reorder_depths.dc, more.reorder_depths.dc);
  all.max_dc_outstanding_reads =
      std::min(all.max_dc_outstanding_reads, more.max_dc_outstanding_reads);
  all.counts_grh = all.counts_grh && more.counts_grh;
  all.has_timestamps = all.has_timestamps && more.has_timestamps;
  all.reorder_depths.rc = std::min(all.reorder_depths.rc, more.reorder_depths.rc);
  all.link_bits_per_second =
      all.link_bits_per_second && more.link_bits_per_second
          ? std::optional(*all.link_bits_per_second + *more.link_bits_per_second)
          : std::nullopt;
}

}  // namespace

LocalHost::LocalHost(const Options& options, CoreShare core_share, Watchdog& watchdog,
                     std::optional<CmRoute> route)
    : payload_(options.payload_path && !options.test.raw ? read_payload(*options.payload_path)
                                                         : std::vector<std::byte>()),
      backend_(open_backend(options, std::move(route))),
      ports_(backend_->ports()),
      clock_(has_steady_cycle_counter() ? Clock::Source::cycle_counter
                                        : Clock::Source::monotonic_raw) {
  for (auto more = ports_.begin() + 1; more != ports_.end(); ++more) {
    // A device that is named twice counts its link rate once.
    if (std::ranges::find(ports_, more->device, &PortInfo::device) != more)
      more->capabilities.link_bits_per_second = 0;
    combine(ports_.front().capabilities, more->capabilities);
  }
  // The GPU is opened before pinning, so that its runtime's threads do not inherit the traffic
  // cores.
  if (const auto gpu = gpu_asked_for(options)) find_gpus(*gpu);
  place(options, core_share, watchdog);
  if (!options.counters || options.test.raw) return;
  for (const PortInfo& each : ports_) {
    if (each.sysfs_path.empty())
      throw Error("--report-counters (-W) cannot run", each.device + " has no counters");
    static_cast<void>(read_counters(each.folder(), *options.counters));
  }
}

void LocalHost::find_gpus(const GpuPlan& plan) {
  // Without this, libmlx5 delivers a small message in its CQE and copies it with the CPU, which
  // cannot write GPU memory. It reads the variable as each QP is created.
  setenv("MLX5_SCATTER_TO_CQE", "0", 1);
  const std::shared_ptr<const GpuRuntime> runtime = open_gpu_runtime(plan);
  const PciTree tree;
  for (const PortInfo& port : ports_)
    gpus_.push_back(choose_gpu(runtime, plan, tree, port.sysfs_path));
}

// With several devices, each worker's memory follows its own core.
void LocalHost::place(const Options& options, CoreShare core_share, Watchdog& watchdog) {
  const Topology topology;
  const Cpus mask = topology.mask();
  const auto near = [&](const PortInfo& port, bool follows_device) {
    const std::string& folder = port.sysfs_path;
    return topology.place(
        mask, folder.empty() ? std::nullopt : numa_node_of(folder), core_share,
        {.cpus = options.cores, .numa_node = options.numa_node, .follows_device = follows_device});
  };
  Cpus for_traffic;
  for (const PortInfo& port : ports_) {
    Cpus cpus = near(port, !options.no_numa).traffic;
    cores_.push_back(topology.in_spreading_order(cpus));
    for_traffic.merge(cpus);
  }
  ports_.front().capabilities.cores = static_cast<std::uint32_t>(for_traffic.size());
  placement_ = near(port(), !options.no_numa && ports_.size() == 1);
  ports_.front().capabilities.traffic_cpus = placement_.traffic;
  ports_.front().capabilities.boot_id =
      first_line_of("/proc/sys/kernel/random/boot_id").value_or("");
  topology.apply(placement_, watchdog.thread());
  for (Cpus part : {for_traffic, placement_.housekeeping, placement_.other_end}) cpus_.merge(part);
}

std::vector<std::vector<WorkerPlacement>> LocalHost::placements_for(const Plan& plan) const {
  const bool is_lone = plan.streams.size() == 1 && plan.measured().workload.threads == 1;
  std::vector<std::vector<WorkerPlacement>> by_stream;
  std::map<unsigned, unsigned> threads_on;
  for (const StreamPlan& stream : plan.streams) {
    auto& placements = by_stream.emplace_back();
    for (std::size_t thread = 0; thread < stream.workload.threads; ++thread) {
      const std::size_t device = thread % ports_.size();
      placements.push_back({.request = {.device = device,
                                        .needs_own_context = !threads_on.empty(),
                                        .payload = payload_,
                                        .gpu = gpus_.empty() ? nullptr : &gpus_[device],
                                        .rate = clock_.rate()}});
      if (is_lone) continue;
      const unsigned cpu =
          std::ranges::min(cores_[device], {}, [&](unsigned each) { return threads_on[each]; });
      ++threads_on[cpu];
      placements.back().cpu = cpu;
    }
  }
  for (auto& placements : by_stream)
    for (WorkerPlacement& placement : placements)
      placement.shares_a_core =
          placement_.shares_a_core || (placement.cpu && threads_on[*placement.cpu] > 1);
  return by_stream;
}

Facts LocalHost::facts() const {
  Facts facts = machine_facts();
  facts["device"] = port().device;
  facts["device_kind"] = std::string(name_in(device_kind_names, port().kind));
  facts["firmware"] = port().firmware;
  if (!gpus_.empty()) facts["gpu"] = gpus_.front().facts.name;
  facts["cpus"] = show_cpus(placement_.traffic);
  return facts;
}

}  // namespace perftest
