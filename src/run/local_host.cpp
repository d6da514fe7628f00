#include "run/local_host.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <utility>

#include "backend/verbs/devices/open.h"
#include "backend/verbs/devices/system/system_device.h"
#include "host/counters.h"
#include "memory/payload.h"
#include "parameters/defaults.h"
#include "util/text.h"

namespace perftest {
namespace {

std::unique_ptr<Device> open_for(const Options& options, const std::optional<CmRoute>& route) {
  if (!route)
    return options.test.raw ? open_raw_device(options.device) : open_device(options.device);
  const bool is_elsewhere = options.device && *options.device != route->device;
  if (is_elsewhere || options.device_port.value_or(route->port) != route->port)
    throw Error(
        fmt::format("rdma_cm connects through port {} of {}", route->port, route->device),
        fmt::format("that is not the one that {} names",
                    is_elsewhere ? "--ib-dev (-d)" : "--ib-port (-i)"),
        "have the client name the address of the server's port, and give each port an address");
  return open_cm_device(route->device);
}

PortSelector selector_for(const Options& options, const Device& device,
                          const std::optional<CmRoute>& route) {
  PortSelector selector{.number = options.dual_port
                                      ? defaults::device_port
                                      : options.device_port.value_or(defaults::device_port),
                        .gid = {.index = options.gid_index,
                                .name = options.gid_name,
                                .prefers_ipv6 = options.prefers_ipv6_gid}};
  if (options.link) selector.is_ethernet = options.link == Link::ethernet;
  if (options.source_address && !options.test.raw)
    selector.gid.source = gid_of(look_up(*options.source_address, options.ipv6_control).front());
  if (!route) return selector;
  selector.number = route->port;
  selector.gid.name.reset();
  // rdma_cm takes RoCE v2 where it can, whose entry is the later.
  for (const ibv_gid_entry& entry : device.gids(route->port))
    if (entry.gid_index <= UINT8_MAX && entry.gid_type != IBV_GID_TYPE_IB &&
        std::ranges::equal(entry.gid.raw, route->gid.raw))
      selector.gid.index = static_cast<std::uint8_t>(entry.gid_index);
  return selector;
}

// What holds for all of them.
void combine(Capabilities& all, const Capabilities& more) {
  all.active_mtu_bytes = std::min(all.active_mtu_bytes, more.active_mtu_bytes);
  all.default_mtu_bytes = std::min(all.default_mtu_bytes, more.default_mtu_bytes);
  all.max_outstanding_reads = std::min(all.max_outstanding_reads, more.max_outstanding_reads);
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
    : options_(options),
      route_(std::move(route)),
      payload_(options.payload_path && !options.test.raw ? read_payload(*options.payload_path)
                                                         : std::vector<std::byte>()),
      device_(open(0)),
      selector_(selector_for(options, *device_, route_)),
      ports_{options.test.raw ? inspect_raw_port(*device_, selector_)
                              : inspect_port(*device_, selector_)},
      clock_(has_steady_cycle_counter() ? Clock::Source::cycle_counter
                                        : Clock::Source::monotonic_raw) {
  for (std::size_t index = 1; index < options.device_count(); ++index) {
    Port more = inspect_port(*open(index), selector_);
    // A device that is named twice has its link once.
    if (std::ranges::any_of(ports_,
                            [&](const Port& port) { return port.device.name == more.device.name; }))
      more.capabilities.link_bits_per_second = 0;
    combine(ports_.front().capabilities, more.capabilities);
    ports_.push_back(std::move(more));
  }
  // First, so that the runtime's threads do not inherit the traffic's cores.
  if (const auto gpu = plan_gpu(options)) find_gpus(*gpu);
  place(core_share, watchdog);
  if (!options.counters || options.test.raw) return;
  for (const Port& each : ports_) {
    if (each.device.sysfs_path.empty())
      throw Error("--report-counters (-W) cannot run", each.device.name + " has no counters");
    static_cast<void>(read_counters(each.folder(), *options.counters));
  }
}

std::unique_ptr<Device> LocalHost::open(std::size_t index) const {
  Options one = options_;
  if (one.device) one.device = split(*one.device, ',').at(index);
  return open_for(one, route_);
}

void LocalHost::find_gpus(const GpuPlan& plan) {
  // Otherwise libmlx5 takes a small message from its completion, and copies it with the CPU. It
  // reads this as each QP is made.
  setenv("MLX5_SCATTER_TO_CQE", "0", 1);
  const std::shared_ptr<const GpuRuntime> runtime = open_gpu_runtime(plan);
  const PciTree tree;
  for (const Port& port : ports_)
    gpus_.push_back(choose_gpu(runtime, plan, tree, port.device.sysfs_path));
}

// With several devices, each worker's memory follows its own core.
void LocalHost::place(CoreShare core_share, Watchdog& watchdog) {
  const Topology topology;
  const Cpus mask = topology.mask();
  const auto near = [&](const Port& port, bool follows_device) {
    const std::string& folder = port.device.sysfs_path;
    return topology.place(mask, folder.empty() ? std::nullopt : numa_node_of(folder), core_share,
                          {.cpus = options_.cores,
                           .numa_node = options_.numa_node,
                           .follows_device = follows_device});
  };
  Cpus for_traffic;
  for (const Port& port : ports_) {
    Cpus cpus = near(port, !options_.no_numa).traffic;
    cores_.push_back(topology.in_spreading_order(cpus));
    for_traffic.merge(cpus);
  }
  ports_.front().capabilities.cores = static_cast<std::uint32_t>(for_traffic.size());
  placement_ = near(port(), !options_.no_numa && ports_.size() == 1);
  topology.apply(placement_, watchdog.thread());
  for (Cpus part : {for_traffic, placement_.housekeeping, placement_.other_end}) cpus_.merge(part);
}

std::vector<WorkerPlacement> LocalHost::placements_for(const Plan& plan) const {
  const std::size_t count = plan.workload.threads + plan.background.size();
  if (count == 1)
    return {{.device = device_,
             .ports = ports_for(plan, *device_, port()),
             .shares_a_core = placement_.shares_a_core,
             .gpu = gpu_for(0)}};

  std::vector<WorkerPlacement> placements;
  std::map<unsigned, unsigned> threads_on;
  for (std::size_t thread = 0; thread < count; ++thread) {
    const bool is_background = thread == plan.workload.threads;
    const std::size_t index = is_background ? 0 : thread % ports_.size();
    const std::shared_ptr device = thread == 0 ? device_ : std::shared_ptr(open(index));
    const unsigned cpu =
        std::ranges::min(cores_[index], {}, [&](unsigned each) { return threads_on[each]; });
    ++threads_on[cpu];
    placements.push_back(
        {.device = device,
         .ports = ports_for(is_background ? plan.background.front() : plan, *device, ports_[index]),
         .cpu = cpu,
         .gpu = gpu_for(index)});
  }
  for (WorkerPlacement& placement : placements)
    placement.shares_a_core = placement_.shares_a_core || threads_on[*placement.cpu] > 1;
  return placements;
}

std::vector<Port> LocalHost::ports_for(const Plan& plan, Device& device, const Port& found) const {
  if (plan.raw) return {found};
  PortSelector selector = selector_;
  selector.gid.kind = plan.path.gid_kind;
  if (plan.workload.multicast) selector.gid.index = plan.path.gid_index;
  // soft0's GID is its context's.
  const bool is_as_found =
      &device == device_.get() && plan.path.gid_index == found.capabilities.gid_index;
  // The plan's index is of the first port, where the route to the peer may have moved it.
  PortSelector first = selector;
  if (&found == &port() && plan.path.gid_index) first.gid.index = plan.path.gid_index;
  std::vector ports{is_as_found ? found : inspect_port(device, first)};
  if (!plan.workload.dual_port) return ports;

  ++selector.number;
  if (ports.emplace_back(inspect_port(device, selector)).capabilities.active_mtu_bytes <
      plan.path.mtu_bytes)
    throw Error("--dualport (-O) cannot run", "port 2 has a smaller MTU than port 1",
                "lower --mtu (-m)");
  return ports;
}

Facts LocalHost::facts() const {
  Facts facts = machine_facts();
  facts["device"] = port().device.name;
  facts["device_kind"] = name_of(port().device.kind);
  facts["firmware"] = port().firmware;
  if (!gpus_.empty()) facts["gpu"] = gpus_.front().facts.name;
  facts["cpus"] = show_cpus(placement_.traffic);
  return facts;
}

}  // namespace perftest
