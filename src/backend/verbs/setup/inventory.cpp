#include "backend/verbs/setup/inventory.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>

#include "backend/verbs/devices/open.h"
#include "backend/verbs/devices/quirks.h"
#include "backend/verbs/devices/system/access.h"
#include "backend/verbs/devices/system/system_device.h"
#include "backend/verbs/setup/link_rate.h"
#include "backend/verbs/setup/port.h"
#include "host/locked_memory.h"
#include "host/pci_tree.h"
#include "util/units.h"
#include "util/vendor_library.h"
#include "workload/defaults.h"

namespace perftest {
namespace {

PortInventory list_port(Device& device, std::uint8_t number) {
  const Port place{.device = device.identity(), .number = number};
  PortInventory port{.number = number,
                     .attributes = device.port(number),
                     .conditions = read_port_conditions(place.info().folders())};
  port.conditions.link_bits_per_second = link_rate(device, number, place.info().folders());
  // soft0's GID identifies a process, and says nothing about the machine.
  if (place.device.kind != DeviceKind::shared_memory) port.gids = gid_table(device, number);
  try {
    port.default_gid = inspect_port(device, {.number = number}).capabilities.gid_index;
  } catch (const Error& problem) {
    port.obstacle = problem;
  }
  return port;
}

DeviceInventory list_device(const std::string& name) {
  DeviceInventory inventory{.identity = {.name = name}};
  try {
    const auto device = open_device(name);
    inventory.identity = device->identity();
    inventory.attributes = device->attributes();
    for (unsigned number = 1; number <= inventory.attributes->phys_port_cnt; ++number)
      inventory.ports.push_back(list_port(*device, static_cast<std::uint8_t>(number)));
  } catch (const Error& problem) {
    inventory.obstacle = problem;
  }
  return inventory;
}

// A machine without the library has no such GPU, and that is no obstacle.
void list_gpus(Inventory& inventory, GpuKind kind) {
  try {
    const auto runtime = open_gpu_runtime({.kind = kind});
    const PciTree tree;
    for (const GpuFacts& facts : runtime->gpus()) {
      GpuInventory& gpu =
          inventory.gpus.emplace_back(GpuInventory{kind, facts, runtime->peer_memory().is_loaded});
      for (const DeviceInventory& device : inventory.devices)
        if (const auto path =
                tree.path(pci_address_of(device.identity.sysfs_path), facts.pci_address))
          gpu.paths.emplace_back(device.identity.name, *path);
    }
  } catch (const VendorLibrary::Absent&) {
    return;
  } catch (const Error& problem) {
    inventory.obstacles.push_back(problem);
  }
}

// Suggests a command for a usable adapter, or else for a software device.
std::string working_command(const Inventory& inventory) {
  // rdma_cm's control connection is the most that a small test pins.
  const bool can_pin = inventory.lockable_bytes.value_or(mebibyte) >= mebibyte;
  for (const DeviceKind kind : {DeviceKind::adapter, DeviceKind::kernel_software}) {
    for (const DeviceInventory& device : inventory.devices) {
      const auto port = std::ranges::find_if(
          device.ports, [](const PortInventory& each) { return !each.obstacle; });
      if (!can_pin || device.identity.kind != kind || port == device.ports.end()) continue;
      // Every EFA has sends, and only some have writes.
      const bool has_rc = quirks_of(*device.attributes).has_connections;
      return fmt::format("{} -d {}{}{} --loopback", has_rc ? "ib_write_bw" : "ib_send_bw -c SRD",
                         device.identity.name,
                         port->number == 1 ? "" : fmt::format(" -i {}", port->number),
                         device.identity.transport == IBV_TRANSPORT_IWARP ? " -R" : "");
    }
  }
  return fmt::format("ib_write_bw -d {} --loopback", defaults::soft_device);
}

}  // namespace

Inventory take_inventory() {
  Inventory inventory{.lockable_bytes = lockable_bytes()};
  std::vector<std::string> names = system_device_names();
  for (const std::string& name : kernel_device_names())
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  if (names.empty())
    inventory.obstacles.emplace_back("there is no RDMA device on this machine", "",
                                     "load its driver, add Soft-RoCE with 'rdma link add', or use "
                                     "libfabric with -d ofi:PROVIDER");
  // This is what -a registers, plus a little for the queues.
  constexpr std::uint64_t sweep_bytes = 17 * mebibyte;
  if (!names.empty() && inventory.lockable_bytes.value_or(sweep_bytes) < sweep_bytes)
    inventory.obstacles.emplace_back(
        "large tests cannot register their buffers",
        fmt::format("this process may lock only {}, and -a needs {}",
                    show_bytes(*inventory.lockable_bytes), show_bytes(sweep_bytes)),
        "raise the limit with 'ulimit -l'");
  if (!Descriptor(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0)))
    inventory.obstacles.push_back(lacks_raw_capability("an adapter or an interface"));

  names.emplace_back(defaults::soft_device);
  for (const std::string& name : names) inventory.devices.push_back(list_device(name));
  for (const GpuKind kind : {GpuKind::cuda, GpuKind::rocm}) list_gpus(inventory, kind);
  inventory.interfaces = list_interfaces();
  std::erase_if(inventory.interfaces,
                [](const Interface& interface) { return !interface.carries_ethernet; });
  inventory.command = working_command(inventory);
  return inventory;
}

}  // namespace perftest
