#include "run/station.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "devices/open.h"
#include "devices/system/system_device.h"
#include "host/counters.h"
#include "memory/payload.h"
#include "parameters/defaults.h"

namespace perftest {
namespace {

std::unique_ptr<Device> open_for(const Request& request, const std::optional<CmRoute>& route) {
  if (!route)
    return request.test.raw ? open_raw_device(request.device) : open_device(request.device);
  const bool is_elsewhere = request.device && *request.device != route->device;
  if (is_elsewhere || request.device_port.value_or(route->port) != route->port)
    throw Error(
        fmt::format("rdma_cm connects through port {} of {}", route->port, route->device),
        fmt::format("that is not the one that {} names",
                    is_elsewhere ? "--ib-dev (-d)" : "--ib-port (-i)"),
        "have the client name the address of the server's port, and give each port an address");
  return open_cm_device(route->device);
}

PortWish wish_for(const Request& request, const Device& device,
                  const std::optional<CmRoute>& route) {
  PortWish wish{.number = request.dual_port ? defaults::device_port
                                            : request.device_port.value_or(defaults::device_port),
                .gid = {.index = request.gid_index,
                        .name = request.gid_name,
                        .prefers_ipv6 = request.prefers_ipv6_gid}};
  if (request.link) wish.is_ethernet = request.link == Link::ethernet;
  if (!route) return wish;
  wish.number = route->port;
  wish.gid.name.reset();
  // rdma_cm takes RoCE v2 where it can, whose entry is the later.
  for (const ibv_gid_entry& entry : device.gids(route->port))
    if (entry.gid_index <= UINT8_MAX && entry.gid_type != IBV_GID_TYPE_IB &&
        std::ranges::equal(entry.gid.raw, route->gid.raw))
      wish.gid.index = static_cast<std::uint8_t>(entry.gid_index);
  return wish;
}

Placement settle(const Request& request, const DeviceIdentity& device, Seat seat,
                 Watchdog& watchdog) {
  const Topology topology;
  const auto node = device.sysfs_path.empty() ? std::nullopt : numa_node_of(device.sysfs_path);
  Placement placement = topology.place(
      topology.mask(), node, seat,
      {.cpus = request.cores, .numa_node = request.numa_node, .follows_device = !request.no_numa});
  topology.apply(placement, watchdog.thread());
  return placement;
}

}  // namespace

Station::Station(const Request& request, Seat seat, Watchdog& watchdog,
                 std::optional<CmRoute> route)
    : route_(std::move(route)),
      payload_(request.payload_path && !request.test.raw ? read_payload(*request.payload_path)
                                                         : std::vector<std::byte>()),
      device_(open_for(request, route_)),
      wish_(wish_for(request, *device_, route_)),
      port_(request.test.raw ? inspect_raw_port(*device_, wish_) : inspect_port(*device_, wish_)),
      placement_(settle(request, port_.device, seat, watchdog)),
      clock_(trusted_clock_source()) {
  if (!request.counters || request.test.raw) return;
  if (port_.device.sysfs_path.empty())
    throw Error("--report-counters (-W) cannot run", port_.device.name + " has no counters");
  static_cast<void>(read_counters(port_.folder(), *request.counters));
}

std::vector<Port> Station::ports_for(const Plan& plan) const {
  if (plan.raw) return {port_};
  PortWish wish = wish_;
  wish.gid.kind = plan.path.gid_kind;
  if (plan.workload.multicast) wish.gid.index = plan.path.gid_index;
  std::vector ports{
      plan.path.gid_index == port_.capabilities.gid_index ? port_ : inspect_port(*device_, wish)};
  if (!plan.workload.dual_port) return ports;
  ++wish.number;
  if (ports.emplace_back(inspect_port(*device_, wish)).capabilities.active_mtu_bytes <
      plan.path.mtu_bytes)
    throw Error("--dualport (-O) cannot run", "port 2 has a smaller MTU than port 1",
                "lower --mtu (-m)");
  return ports;
}

Facts Station::facts() const {
  Facts facts = machine_facts();
  facts["device"] = port_.device.name;
  facts["device_kind"] = name_of(port_.device.kind);
  facts["firmware"] = port_.firmware;
  facts["cpus"] = show_cpus(placement_.traffic);
  return facts;
}

}  // namespace perftest
