#include "commands/info/inventory_text.h"

#include <fmt/format.h>

#include "output/json.h"
#include "output/table/conditions_text.h"
#include "util/mtu.h"
#include "util/text.h"

namespace perftest {
namespace {

// Such as "active".
std::string state_of(const PortInventory& port) {
  return lower_case(ibv_port_state_str(port.attributes.state));
}

std::string link_of(const DeviceInventory& device, const PortInventory& port) {
  if (device.identity.kind == DeviceKind::shared_memory) return "none";
  if (device.identity.transport == IBV_TRANSPORT_IWARP) return "iWARP";
  if (port.attributes.link_layer == IBV_LINK_LAYER_ETHERNET) return "RoCE";
  return device.identity.transport == IBV_TRANSPORT_IB ? "InfiniBand" : "other";
}

std::uint32_t mtu_of(const PortInventory& port) { return mtu_bytes_of(port.attributes.active_mtu); }

std::string state_of(const Interface& interface) {
  if (!interface.is_up) return "down";
  return interface.has_carrier ? "up" : "no carrier";
}

std::vector<Error> obstacles_in(const Inventory& inventory) {
  std::vector<Error> obstacles;
  for (const DeviceInventory& device : inventory.devices) {
    if (device.obstacle) obstacles.push_back(*device.obstacle);
    for (const PortInventory& port : device.ports)
      if (port.obstacle) obstacles.push_back(*port.obstacle);
  }
  obstacles.insert(obstacles.end(), inventory.obstacles.begin(), inventory.obstacles.end());
  return obstacles;
}

// A driver gives 0 for a limit that it does not know.
std::string show_limit(int limit) { return limit > 0 ? std::to_string(limit) : ""; }

// Returns an empty string if there is only the heading.
std::string columns_of(const std::vector<Cells>& rows) {
  return rows.size() == 1 ? "" : in_columns(rows) + '\n';
}

Cells port_cells(const DeviceInventory& device, const PortInventory& port) {
  const Conditions& facts = port.conditions;
  std::string pcie = show_pcie(facts.pcie_gigatransfers, facts.pcie_lanes);
  if (const std::string best = show_pcie(facts.best_pcie_gigatransfers, facts.best_pcie_lanes);
      !pcie.empty() && !best.empty() && best != pcie)
    pcie += " of " + best;
  return {device.identity.name,
          std::to_string(port.number),
          std::string(name_in(device_kind_names, device.identity.kind)),
          link_of(device, port),
          state_of(port),
          facts.link_bits_per_second ? fmt::format("{:g} Gbit/s", *facts.link_bits_per_second / 1e9)
                                     : "",
          std::to_string(mtu_of(port)),
          facts.device_numa_node ? fmt::format("{:g}", *facts.device_numa_node) : "",
          pcie};
}

constexpr auto path_names = name_table<PciPath>({{PciPath::one_switch, "switch"},
                                                 {PciPath::switches, "switches"},
                                                 {PciPath::cpu, "cpu"},
                                                 {PciPath::sockets, "sockets"}});

// Tabulates the GPUs, with the PCIe path from each to each adapter.
std::string gpu_matrix(const Inventory& inventory) {
  std::vector<Cells> rows{{"GPU", "Name", "PCI", "Peer memory"}};
  for (const GpuInventory& gpu : inventory.gpus) {
    rows.push_back({fmt::format("{} {}", name_in(gpu_kind_names, gpu.kind), gpu.facts.index),
                    gpu.facts.name, gpu.facts.pci_address, gpu.has_peer_memory ? "yes" : "no"});
    for (const auto& [adapter, path] : gpu.paths) {
      if (std::ranges::count(rows.front(), adapter) == 0) rows.front().push_back(adapter);
      rows.back().emplace_back(name_in(path_names, path));
    }
  }
  for (Cells& row : rows) row.resize(rows.front().size());
  return columns_of(rows);
}

Json gpu_json(const GpuInventory& gpu) {
  Json json{{"runtime", name_in(gpu_kind_names, gpu.kind)},
            {"index", gpu.facts.index},
            {"name", gpu.facts.name},
            {"pci_address", gpu.facts.pci_address},
            {"peer_memory", gpu.has_peer_memory},
            {"paths", Json::object()}};
  for (const auto& [adapter, path] : gpu.paths) json["paths"][adapter] = name_in(path_names, path);
  return json;
}

Json port_json(const DeviceInventory& device, const PortInventory& port) {
  const std::uint32_t most_bytes = port.attributes.max_msg_sz;
  Json json{{"number", port.number},
            {"link", link_of(device, port)},
            {"state", state_of(port)},
            {"usable", !port.obstacle},
            {"mtu_bytes", mtu_of(port)},
            {"max_message_bytes", most_bytes > 0 ? Json(most_bytes) : Json()},
            {"lid", port.attributes.lid}};
  const Json facts = describe(port.conditions);
  for (const char* name : {"link_bits_per_second", "device_numa_node", "pcie_gigatransfers",
                           "pcie_lanes", "best_pcie_gigatransfers", "best_pcie_lanes"})
    json[name] = facts.at(name);
  Json& gids = json["gids"] = Json::array();
  for (const GidEntry& entry : port.gids)
    gids.push_back({{"index", entry.index},
                    {"address", show_gid(entry.gid)},
                    {"kind", entry.kind()},
                    {"interface", entry.interface.empty() ? Json() : Json(entry.interface)},
                    {"default", entry.index == port.default_gid}});
  return json;
}

Json device_json(const DeviceInventory& device) {
  Json json{{"name", device.identity.name},
            {"kind", nullptr},
            {"firmware", nullptr},
            {"limits", nullptr},
            {"ports", Json::array()}};
  if (const auto& limits = device.attributes) {
    json["kind"] = std::string(name_in(device_kind_names, device.identity.kind));
    json["firmware"] = std::string(limits->fw_ver);
    json["limits"] = {{"qps", limits->max_qp},
                      {"queue_depth", limits->max_qp_wr},
                      {"completions", limits->max_cqe},
                      {"outstanding_reads", limits->max_qp_rd_atom},
                      {"atomics", limits->atomic_cap != IBV_ATOMIC_NONE}};
  }
  for (const PortInventory& port : device.ports) json["ports"].push_back(port_json(device, port));
  return json;
}

}  // namespace

std::string inventory_table(const Inventory& inventory, const std::string& fabric) {
  std::vector<Cells> ports{
      {"Device", "Port", "Kind", "Link", "State", "Rate", "MTU", "NUMA", "PCIe"}};
  std::vector<Cells> gids{{"Device", "Port", "GID", "Address", "Kind", "Interface"}};
  std::vector<Cells> limits{{"Device", "Firmware", "QPs", "Depth", "Reads", "Atomics"}};
  for (const DeviceInventory& device : inventory.devices) {
    const std::string& name = device.identity.name;
    if (const auto& most = device.attributes)
      limits.push_back({name, printable(most->fw_ver), show_limit(most->max_qp),
                        show_limit(most->max_qp_wr), show_limit(most->max_qp_rd_atom),
                        most->atomic_cap == IBV_ATOMIC_NONE ? "no" : "yes"});
    for (const PortInventory& port : device.ports) {
      ports.push_back(port_cells(device, port));
      for (const GidEntry& entry : port.gids)
        gids.push_back(
            {name, std::to_string(port.number),
             fmt::format("{}{}", entry.index, entry.index == port.default_gid ? " (default)" : ""),
             show_gid(entry.gid), entry.kind(), entry.interface});
    }
  }
  std::vector<Cells> interfaces{{"Interface, for raw Ethernet", "State", "MTU", "MAC"}};
  for (const Interface& interface : inventory.interfaces)
    interfaces.push_back({printable(interface.name), state_of(interface),
                          std::to_string(interface.mtu_bytes), show(Mac{interface.mac})});

  std::string text = columns_of(ports) + columns_of(gids) + columns_of(limits) +
                     gpu_matrix(inventory) + columns_of(interfaces) + fabric;
  text +=
      fmt::format("Locked memory: {}\n\n",
                  inventory.lockable_bytes ? show_bytes(*inventory.lockable_bytes) : "unlimited");
  if (const auto obstacles = obstacles_in(inventory); !obstacles.empty()) {
    text += "What would stop a test:\n";
    for (const Error& obstacle : obstacles)
      text += fmt::format("  {}\n{}", obstacle.what(),
                          obstacle.fix().empty() ? "" : "    " + obstacle.fix() + '\n');
    text += '\n';
  }
  return text + "Try:\n  " + inventory.command + '\n';
}

std::string inventory_json(const Inventory& inventory, const std::string& fabric) {
  Json json{{"format", 1},
            {"devices", Json::array()},
            {"gpus", Json::array()},
            {"interfaces", Json::array()},
            {"libfabric", Json::parse(fabric)},
            {"lockable_bytes", json_of(inventory.lockable_bytes)},
            {"obstacles", Json::array()},
            {"command", inventory.command}};
  for (const DeviceInventory& device : inventory.devices)
    json["devices"].push_back(device_json(device));
  for (const GpuInventory& gpu : inventory.gpus) json["gpus"].push_back(gpu_json(gpu));
  for (const Interface& interface : inventory.interfaces)
    json["interfaces"].push_back({{"name", interface.name},
                                  {"state", state_of(interface)},
                                  {"mtu_bytes", interface.mtu_bytes},
                                  {"mac", show(Mac{interface.mac})}});
  for (const Error& obstacle : obstacles_in(inventory))
    json["obstacles"].push_back({{"what", obstacle.what()}, {"fix", obstacle.fix()}});
  return json_text(json);
}

}  // namespace perftest
