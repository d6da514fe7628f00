#include "resources/port.h"

#include <fmt/core.h>

#include <limits>

#include "base/error.h"
#include "base/mapping.h"
#include "base/mtu.h"
#include "base/text.h"
#include "devices/open.h"
#include "devices/quirks.h"
#include "devices/system/system_device.h"
#include "host/machine.h"
#include "resources/transports/reorder.h"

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
      continue;  // one that we cannot open is no suggestion
    }
  }
  return active.empty() ? "no port on this machine is active" : "active: " + join(active, ", ");
}

Capabilities capabilities_of(const ibv_device_attr& device, const ibv_port_attr& port) {
  const Quirks quirks = quirks_of(device);
  const auto count = [](int value) { return static_cast<std::uint32_t>(std::max(value, 0)); };
  const std::uint32_t mtu = mtu_bytes_of(port.active_mtu);
  return {.ports = device.phys_port_cnt,
          .partitions = port.pkey_tbl_len,
          .active_mtu_bytes = mtu,
          .default_mtu_bytes = std::min(mtu, quirks.largest_default_mtu),
          .max_message_bytes = std::min(port.max_msg_sz, Capabilities::unlimited),
          .max_qps = count(device.max_qp),
          .max_queue_depth = count(device.max_qp_wr),
          .max_shared_queue_depth = device.max_srq > 0 ? count(device.max_srq_wr) : 0,
          .max_completions = count(device.max_cqe),
          .max_outstanding_reads =
              count(std::min({device.max_qp_rd_atom, device.max_qp_init_rd_atom, UINT8_MAX})),
          .max_pieces = count(device.max_sge),
          .max_read_pieces = count(device.max_sge_rd),
          .has_atomics = device.atomic_cap != IBV_ATOMIC_NONE,
          .prefers_builder = quirks.prefers_builder,
          .signals_every_send = quirks.signals_every_send,
          .inline_defaults = quirks.inline_defaults,
          .page_bytes = static_cast<std::uint32_t>(page_bytes()),
          .cache_line_bytes = cache_line_bytes(),
          .memory_bytes = available_memory_bytes(),
          .has_cycle_counter = trusted_clock_source() == Clock::Source::cycle_counter};
}

Port active_port(const Device& device, const PortWish& wish) {
  const std::uint8_t number = wish.number;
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

  Port port{.device = identity,
            .number = number,
            .firmware = attributes.fw_ver,
            .is_ethernet = wish.is_ethernet.value_or(state.link_layer == IBV_LINK_LAYER_ETHERNET),
            .lid = state.lid,
            .capabilities = capabilities_of(attributes, state)};
  port.capabilities.device = identity.name;
  port.capabilities.is_ethernet = port.is_ethernet;
  port.capabilities.has_timestamps = device.stamps() != nullptr;
  port.capabilities.link_bits_per_second =
      read_port_conditions(port.folders()).link_bits_per_second;
  port.capabilities.reorder_depths = reorder_depths(device);
  port.capabilities.is_iwarp = identity.transport == IBV_TRANSPORT_IWARP;
  port.capabilities.vectors =
      device.verbs() == nullptr ? 1 : static_cast<std::uint32_t>(device.verbs()->num_comp_vectors);
  return port;
}

}  // namespace

Port inspect_port(const Device& device, const PortWish& wish) {
  Port port = active_port(device, wish);
  // EFA has no transport type, and is addressed by GID alone.
  if (wish.gid.index || wish.gid.name || port.is_ethernet ||
      port.device.transport == IBV_TRANSPORT_UNSPECIFIED ||
      (device.port(wish.number).flags & IBV_QPF_GRH_REQUIRED) != 0) {
    const auto ranked = rank_gids(gid_table(device, wish.number), wish.gid,
                                  fmt::format("port {} of {}", wish.number, port.device.name));
    port.gid = ranked.front().gid;
    port.capabilities.gid_index = ranked.front().index;
    auto& choices = port.capabilities.gid_choices;
    for (const GidEntry& entry : ranked)
      if (entry.type != IBV_GID_TYPE_IB &&
          std::ranges::count(choices, entry.kind(), &GidChoice::kind) == 0)
        choices.push_back({entry.kind(), entry.index});
  }
  return port;
}

Port inspect_raw_port(Device& device, const PortWish& wish) {
  const std::uint8_t number = wish.number;
  Port port = active_port(device, wish);
  if (!port.is_ethernet)
    throw Error(fmt::format("port {} of {} is not Ethernet", number, port.device.name), {},
                "name an Ethernet port or interface with -d");
  const auto interface = device.raw()->interface(number);
  Capabilities& capabilities = port.capabilities;
  capabilities.gid_index = 0;  // which perftest shows, though nothing uses it
  capabilities.mac = interface ? std::optional(Mac{interface->mac}) : std::nullopt;
  if (interface) capabilities.link_mtu_bytes = interface->mtu_bytes;
  capabilities.scatters_fcs = device.raw()->scatters_fcs();
  capabilities.is_af_packet = port.device.kind == DeviceKind::af_packet;
  capabilities.hears_itself = interface && interface->is_loopback;
  return port;
}

}  // namespace perftest
