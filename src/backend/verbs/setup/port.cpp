#include "backend/verbs/setup/port.h"

#include <fmt/format.h>

#include "backend/verbs/devices/open.h"
#include "backend/verbs/devices/system/system_device.h"
#include "backend/verbs/setup/device_limits.h"
#include "backend/verbs/setup/link_rate.h"
#include "backend/verbs/setup/mlx5_limits.h"
#include "backend/verbs/setup/transports/reorder.h"
#include "backend/verbs/xdp/xdp.h"
#include "host/ethtool.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

std::string list_active_ports() {
  std::vector<std::string> active;
  for (const std::string& name : system_device_names()) {
    try {
      const auto device = open_device(name);
      for (unsigned number = 1; number <= device->attributes().phys_port_cnt; ++number)
        if (device->port(static_cast<std::uint8_t>(number)).state == IBV_PORT_ACTIVE)
          active.push_back(fmt::format("-d {} -i {}", name, number));
    } catch (const Error&) {
      continue;  // A device that cannot be opened is not worth suggesting.
    }
  }
  return active.empty() ? "no port on this machine is active" : "active: " + join(active, ", ");
}

Port active_port(Device& device, const PortSelector& selector) {
  const std::uint8_t number = selector.number;
  const DeviceIdentity identity = device.identity();
  const ibv_device_attr attributes = device.attributes();
  if (number > attributes.phys_port_cnt)
    throw Error(fmt::format("{} has no port {}", identity.name, number), {},
                fmt::format("--ib-port (-i) may be at most {}", attributes.phys_port_cnt));
  const ibv_port_attr state = device.port(number);
  if (state.state != IBV_PORT_ACTIVE)
    throw Error(fmt::format("port {} of {} is not active", number, identity.name),
                fmt::format("its state is {}", ibv_port_state_str(state.state)),
                fmt::format("{}; {}",
                            state.state == IBV_PORT_DOWN
                                ? "check its cable, and that its interface is up"
                                : "its link is up, so check that a subnet manager runs",
                            list_active_ports()));

  Port port{
      .device = identity,
      .number = number,
      .firmware = attributes.fw_ver,
      .is_ethernet = selector.is_ethernet.value_or(state.link_layer == IBV_LINK_LAYER_ETHERNET),
      .lid = state.lid,
      .capabilities = capabilities_of(attributes, state)};
  port.capabilities.device = identity.name;
  port.capabilities.is_ethernet = port.is_ethernet;
  port.capabilities.has_timestamps = device.timestamps() != nullptr;
  port.link_bits_per_second = link_rate(device, number, port.info().folders());
  port.capabilities.link_bits_per_second = port.link_bits_per_second;
  port.capabilities.max_dc_outstanding_reads = dc_read_limit(device);
  port.capabilities.reorder_depths = reorder_depths(device);
  port.capabilities.is_iwarp = identity.transport == IBV_TRANSPORT_IWARP;
  port.capabilities.vectors =
      device.verbs() == nullptr ? 1 : static_cast<std::uint32_t>(device.verbs()->num_comp_vectors);
  return port;
}

}  // namespace

Port inspect_port(Device& device, const PortSelector& selector) {
  Port port = active_port(device, selector);
  // EFA has no transport type, and is addressed by GID alone.
  if (selector.gid.index || selector.gid.name || port.is_ethernet ||
      port.device.transport == IBV_TRANSPORT_UNSPECIFIED ||
      (device.port(selector.number).flags & IBV_QPF_GRH_REQUIRED) != 0) {
    port.usable_gids = rank_gids(gid_table(device, selector.number), selector.gid,
                                 fmt::format("port {} of {}", selector.number, port.device.name));
    port.gid = port.usable_gids.front().gid;
    port.capabilities.gid_index = port.usable_gids.front().index;
    port.capabilities.gid_choices = gid_choices(port.usable_gids);
  }
  return port;
}

Port inspect_raw_port(Device& device, const PortSelector& selector) {
  const std::uint8_t number = selector.number;
  Port port = active_port(device, selector);
  if (!port.is_ethernet)
    throw Error(fmt::format("port {} of {} is not Ethernet", number, port.device.name), {},
                "name an Ethernet port or interface with -d");
  const auto interface = device.raw()->interface(number);
  Capabilities& capabilities = port.capabilities;
  capabilities.gid_index = 0;  // Upstream perftest shows this index, though nothing uses it.
  capabilities.mac = interface ? std::optional(Mac{interface->mac}) : std::nullopt;
  if (interface) capabilities.link_mtu_bytes = interface->mtu_bytes;
  capabilities.scatters_fcs = device.raw()->scatters_fcs();
  capabilities.is_interface = is_interface(port.device.kind);
  if (interface && port.device.kind == DeviceKind::af_xdp) {
    capabilities.link_mtu_bytes = std::min(interface->mtu_bytes, packet::largest_xdp_mtu_bytes);
    capabilities.device_bytes = std::uint64_t{2} * packet::fewest_xdp_chunks *
                                packet::xdp_chunk_bytes(interface->mtu_bytes) *
                                receive_queue_count(interface->name).value_or(1);
  }
  capabilities.hears_itself = interface && interface->is_loopback;
  return port;
}

}  // namespace perftest
