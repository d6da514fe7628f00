#include "host/sysfs.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "host/machine.h"
#include "host/port_counters.h"
#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

// The number that starts a file, as in "100 Gb/sec (4X EDR)". Sysfs says -1, 0 or "Unknown" for
// what it does not know.
Conditions::Figure positive_figure(const std::string& path) {
  double figure = 0;
  return std::ifstream(path) >> figure && figure > 0 ? std::optional(figure) : std::nullopt;
}

Conditions::Figure pcie_lanes_in(const std::string& path) {
  constexpr double widest = 32;
  const auto lanes = positive_figure(path);
  return lanes <= widest ? lanes : std::nullopt;
}

// A node's file has an entry for each node that is online, and those alone have folders.
Conditions::Figure numa_distance(const std::string& system, unsigned from, unsigned to) {
  const std::string nodes = system + "/node/";
  if (!std::filesystem::exists(fmt::format("{}node{}", nodes, to))) return std::nullopt;
  std::ifstream distances(fmt::format("{}node{}/distance", nodes, from));
  double distance = 0;
  for (const std::string& name : names_in(nodes))
    if (const auto node = name.starts_with("node") ? parse_number(name.substr(4)) : std::nullopt;
        node && *node <= to)
      distances >> distance;
  return distances ? std::optional(distance) : std::nullopt;
}

}  // namespace

bool exists(const char* path) { return access(path, F_OK) == 0; }

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable))
    names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

CpuPlace current_cpu() {
  CpuPlace place;
  getcpu(&place.cpu, &place.node);
  return place;
}

Conditions read_port_conditions(const PortFolders& folders) {
  Conditions conditions;
  if (folders.device.empty()) return conditions;
  if (const auto gigabits =
          folders.port.empty() ? std::nullopt : positive_figure(folders.port + "/rate"))
    conditions.link_bits_per_second = *gigabits * 1e9;
  else if (const auto megabits = positive_figure(folders.device + "/speed"))
    conditions.link_bits_per_second = *megabits * 1e6;

  // A virtual function has no link of its own.
  std::string function = folders.device + "/device/";
  if (!names_in(function + "physfn").empty()) function += "physfn/";
  conditions.pcie_gigatransfers = positive_figure(function + "current_link_speed");
  conditions.pcie_lanes = pcie_lanes_in(function + "current_link_width");
  conditions.best_pcie_gigatransfers = positive_figure(function + "max_link_speed");
  conditions.best_pcie_lanes = pcie_lanes_in(function + "max_link_width");
  conditions.device_numa_node = numa_node_of(folders.device);
  return conditions;
}

Conditions read_conditions(const PortFolders& folders, CpuPlace traffic) {
  Conditions conditions = read_port_conditions(folders);
  conditions.traffic_numa_node = traffic.node;
  if (const auto node = conditions.device_numa_node)
    conditions.numa_distance =
        numa_distance(folders.system, traffic.node, static_cast<unsigned>(*node));
  conditions.governor = first_line_of(
      fmt::format("{}/cpu/cpu{}/cpufreq/scaling_governor", folders.system, traffic.cpu));
  return conditions;
}

// A PCI function's folder in sysfs lies within those of the bridges above it.
bool is_slow_with_relaxed_ordering(const std::string& device_folder) {
  constexpr unsigned intel = 0x8086;
  const auto id_in = [](const std::filesystem::path& file) {
    unsigned id = 0;
    std::ifstream(file) >> std::hex >> id;
    return id;
  };
  if (device_folder.empty()) return false;
  std::error_code absent;
  for (auto folder = std::filesystem::canonical(device_folder + "/device", absent);
       folder.has_relative_path(); folder = folder.parent_path()) {
    if (id_in(folder / "vendor") != intel) continue;
    const unsigned part = id_in(folder / "device");
    if ((part >= 0x2f01 && part <= 0x2f0e) || (part >= 0x6f01 && part <= 0x6f0e)) return true;
  }
  return false;
}

Counters read_error_counters(const std::string& port_folder) {
  Counters counters;
  for (const char* kind : {"/counters/", "/hw_counters/"}) {
    const std::string folder = port_folder + kind;
    for (const std::string& name : names_in(folder))
      if (std::uint64_t value = 0; meaning_of(name) && std::ifstream(folder + name) >> value)
        counters[name] = value;
  }
  return counters;
}

}  // namespace perftest
