#include "run/station.h"

#include <cstdint>

#include "devices/open.h"
#include "parameters/defaults.h"

namespace perftest {
namespace {

Port inspect(Device& device, const Request& request) {
  const std::uint8_t number = request.device_port.value_or(defaults::device_port);
  return request.test.raw ? inspect_raw_port(device, number)
                          : inspect_port(device, number, request.gid_index);
}

Placement settle(const DeviceIdentity& device, Seat seat, Watchdog& watchdog) {
  const Topology topology;
  const auto node = device.sysfs_path.empty() ? std::nullopt : numa_node_of(device.sysfs_path);
  Placement placement = topology.place(topology.mask(), node, seat);
  topology.apply(placement, watchdog.thread());
  return placement;
}

}  // namespace

std::string name_of(DeviceKind kind) {
  constexpr auto names =
      std::to_array<std::string_view>({"adapter", "kernel-software", "shared-memory", "af-packet"});
  return std::string(name_in(names, kind));
}

Station::Station(const Request& request, Seat seat, Watchdog& watchdog)
    : device_(request.test.raw ? open_raw_device(request.device) : open_device(request.device)),
      port_(inspect(*device_, request)),
      placement_(settle(port_.device, seat, watchdog)),
      clock_(trusted_clock_source()) {}

Facts Station::facts() const {
  Facts facts = machine_facts();
  facts["device"] = port_.device.name;
  facts["device_kind"] = name_of(port_.device.kind);
  facts["firmware"] = port_.firmware;
  facts["cpus"] = show_cpus(placement_.traffic);
  return facts;
}

}  // namespace perftest
