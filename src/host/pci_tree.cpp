#include "host/pci_tree.h"

#include <fmt/format.h>
#include <hwloc.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "host/sysfs.h"
#include "util/text.h"

namespace perftest {
namespace {

// Lists the bridges from the device up to its host bridge.
std::vector<hwloc_obj_t> bridges_above(hwloc_obj_t device) {
  std::vector<hwloc_obj_t> bridges;
  for (hwloc_obj_t above = device->parent; above->type == HWLOC_OBJ_BRIDGE; above = above->parent)
    bridges.push_back(above);
  return bridges;
}

hwloc_obj_t socket_of(hwloc_topology_t topology, hwloc_obj_t device) {
  hwloc_obj_t near = hwloc_get_non_io_ancestor_obj(topology, device);
  return near->type == HWLOC_OBJ_PACKAGE
             ? near
             : hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, near);
}

}  // namespace

std::optional<std::string> read_pci_address(std::string_view text) {
  std::vector<std::string> fields = split(text, ':');
  if (fields.size() < 2 || fields.size() > 3) return std::nullopt;
  const std::vector<std::string> last = split(fields.back(), '.');
  if (last.size() > 2) return std::nullopt;
  const std::array<std::string, 4> parts{fields.size() == 3 ? fields.front() : "0",
                                         fields[fields.size() - 2], last.front(),
                                         last.size() == 2 ? last.back() : "0"};
  constexpr std::array<unsigned, 4> highest{0xffffffff, 0xff, 0x1f, 7};
  std::array<unsigned, 4> numbers{};
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const char* const end = parts[index].data() + parts[index].size();
    const auto read = std::from_chars(parts[index].data(), end, numbers[index], 16);
    if (read.ec != std::errc{} || read.ptr != end || numbers[index] > highest[index])
      return std::nullopt;
  }
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", numbers[0], numbers[1], numbers[2], numbers[3]);
}

std::string pci_address_of(const std::string& device_folder) {
  if (device_folder.empty()) return {};
  std::error_code absent;
  // A scalable function hangs under its PCI function.
  std::string address;
  for (const auto& part : std::filesystem::canonical(device_folder + "/device", absent))
    if (read_pci_address(part.native()) == part.native()) address = part;
  return address;
}

std::vector<std::string> pci_addresses_beside(const std::string& device_folder) {
  const std::string folder = device_folder.substr(0, device_folder.rfind('/') + 1);
  std::vector<std::string> addresses;
  for (const std::string& name : names_in(folder))
    addresses.push_back(pci_address_of(folder + name));
  return addresses;
}

PciTree::PciTree()
    : topology_(load_topology([](hwloc_topology_t topology) {
        for (const hwloc_obj_type_t type : {HWLOC_OBJ_BRIDGE, HWLOC_OBJ_PCI_DEVICE})
          hwloc_topology_set_type_filter(topology, type, HWLOC_TYPE_FILTER_KEEP_ALL);
      })) {}

std::optional<PciPath> PciTree::path(const std::string& from, const std::string& to) const {
  hwloc_obj_t first = hwloc_get_pcidev_by_busidstring(topology_.get(), from.c_str());
  hwloc_obj_t second = hwloc_get_pcidev_by_busidstring(topology_.get(), to.c_str());
  if (first == nullptr || second == nullptr) return std::nullopt;
  const auto up = bridges_above(first);
  const auto down = bridges_above(second);
  const auto turn = std::ranges::find_first_of(up, down);
  // A switch is two levels of bridges: its upstream port, and one for each device.
  if (turn != up.end() && (*turn)->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_PCI)
    return turn - up.begin() <= 1 && std::ranges::find(down, *turn) - down.begin() <= 1
               ? PciPath::one_switch
               : PciPath::switches;
  hwloc_obj_t near = socket_of(topology_.get(), first);
  hwloc_obj_t far = socket_of(topology_.get(), second);
  return near != nullptr && far != nullptr && near != far ? PciPath::sockets : PciPath::cpu;
}

std::vector<std::size_t> PciTree::all_nearest(const std::string& adapter,
                                              std::span<const std::string> gpus) const {
  // Through the CPU, a host bridge on the adapter's own NUMA node is the nearer.
  const auto cost = [&](const std::string& gpu) {
    const auto found = path(adapter, gpu);
    if (!found) return std::pair(true, std::pair(PciPath::sockets, true));
    const auto home_of = [&](const std::string& address) {
      return hwloc_get_non_io_ancestor_obj(
          topology_.get(), hwloc_get_pcidev_by_busidstring(topology_.get(), address.c_str()));
    };
    return std::pair(false, std::pair(*found, home_of(adapter) != home_of(gpu)));
  };
  const auto least = cost(std::ranges::min(gpus, {}, cost));
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < gpus.size(); ++place)
    if (cost(gpus[place]) == least) places.push_back(place);
  if (least.first) return {0};
  std::ranges::sort(places, {}, [&](std::size_t place) { return gpus[place]; });
  return places;
}

std::size_t PciTree::nearest(const std::string& adapter, std::span<const std::string> gpus,
                             std::span<const std::string> adapters) const {
  const auto places = all_nearest(adapter, gpus);
  // A card's functions have one bus, and one link.
  const auto card_of = [](const std::string& address) {
    return address.substr(0, address.rfind(':'));
  };
  std::set<std::string> before;
  for (const std::string& other : adapters)
    if (card_of(other) < card_of(adapter) && all_nearest(other, gpus) == places)
      before.insert(card_of(other));
  return places[before.size() % places.size()];
}

}  // namespace perftest
