#include "host/placement.h"

#include <hwloc.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <iterator>

#include "util/error.h"

namespace perftest {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap bitmap_of(const Cpus& cpus) {
  Bitmap bitmap(hwloc_bitmap_alloc(), hwloc_bitmap_free);
  for (const unsigned cpu : cpus) hwloc_bitmap_set(bitmap.get(), cpu);
  return bitmap;
}

Cpus cpus_of(hwloc_const_bitmap_t bitmap) {
  Cpus cpus;
  for (int cpu = hwloc_bitmap_first(bitmap); cpu >= 0; cpu = hwloc_bitmap_next(bitmap, cpu))
    cpus.insert(static_cast<unsigned>(cpu));
  return cpus;
}

Cpus common(const Cpus& a, const Cpus& b) {
  Cpus both;
  std::ranges::set_intersection(a, b, std::inserter(both, both.end()));
  return both;
}

// The part of `cpus` in each object of a type, for those objects that have any.
std::vector<std::pair<unsigned, Cpus>> group_by(hwloc_topology_t topology, hwloc_obj_type_t type,
                                                const Cpus& cpus) {
  std::vector<std::pair<unsigned, Cpus>> groups;
  for (hwloc_obj_t object = hwloc_get_next_obj_by_type(topology, type, nullptr); object != nullptr;
       object = object->next_cousin) {
    if (Cpus part = common(cpus, cpus_of(object->cpuset)); !part.empty())
      groups.emplace_back(object->os_index, std::move(part));
  }
  return groups;
}

// Returns the node's CPUs that are in the mask, or all of its allowed CPUs if none is.
Cpus cpus_on_node(hwloc_topology_t topology, unsigned wanted, const Cpus& mask,
                  const Cpus& allowed) {
  Cpus numbers;
  for (const auto& [node, cpus] : group_by(topology, HWLOC_OBJ_NUMANODE, allowed)) {
    if (node == wanted) return common(cpus, mask).empty() ? cpus : common(cpus, mask);
    numbers.insert(node);
  }
  throw Error("--numa_node cannot be " + std::to_string(wanted),
              "the nodes with a CPU for this process are " + show_cpus(numbers));
}

// Returns this process's half of the cores, or nothing if there is only one CPU.
std::optional<Cpus> half_of(hwloc_topology_t topology, const Cpus& cpus, CoreShare core_share) {
  auto cores = group_by(topology, HWLOC_OBJ_CORE, cpus);
  if (cores.size() < 2) cores = group_by(topology, HWLOC_OBJ_PU, cpus);
  if (cores.size() < 2) return std::nullopt;
  Cpus half;
  for (std::size_t core = 0; core < cores.size(); ++core)
    if ((core < cores.size() / 2) == (core_share == CoreShare::first_of_two))
      half.merge(cores[core].second);
  return half;
}

}  // namespace

std::string show_cpus(const Cpus& cpus) {
  const Bitmap bitmap = bitmap_of(cpus);
  std::string text(static_cast<std::size_t>(hwloc_bitmap_list_snprintf(nullptr, 0, bitmap.get())),
                   ' ');
  hwloc_bitmap_list_snprintf(text.data(), text.size() + 1, bitmap.get());
  return text;
}

bool pin_thread(std::thread::native_handle_type thread, const Cpus& cpus) {
  std::vector<cpu_set_t> mask((cpus.empty() ? 0 : *cpus.rbegin() / CPU_SETSIZE) + 1);
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, bytes, mask.data());
  return pthread_setaffinity_np(thread, bytes, mask.data()) == 0;
}

std::vector<unsigned> Topology::in_spreading_order(const Cpus& cpus) const {
  auto cores = group_by(topology_.get(), HWLOC_OBJ_CORE, cpus);
  if (cores.empty()) return {cpus.begin(), cpus.end()};
  std::vector<unsigned> order;
  for (; !cores.empty(); std::erase_if(cores, [](const auto& core) { return core.second.empty(); }))
    for (auto& [number, siblings] : cores)
      order.push_back(siblings.extract(siblings.begin()).value());
  return order;
}

Topology::Topology(const char* synthetic)
    : topology_(load_topology([&](hwloc_topology_t topology) {
        if (synthetic != nullptr) hwloc_topology_set_synthetic(topology, synthetic);
      })) {}

Cpus Topology::mask() const {
  const Bitmap bound = bitmap_of({});
  if (hwloc_get_cpubind(topology_.get(), bound.get(), HWLOC_CPUBIND_THREAD) != 0)
    throw system_failure("cannot read the CPU mask", errno);
  return cpus_of(bound.get());
}

Placement Topology::place(const Cpus& inherited, std::optional<unsigned> device_node,
                          CoreShare core_share, const PlacementSelector& selector) const {
  const Cpus allowed = cpus_of(hwloc_topology_get_allowed_cpuset(topology_.get()));
  if (selector.cpus && !std::ranges::includes(allowed, *selector.cpus))
    throw Error("--pin_cores cannot be " + show_cpus(*selector.cpus),
                "this process may use only " + show_cpus(allowed));
  const Cpus& mask = selector.cpus ? *selector.cpus : inherited;
  Placement placement{.traffic = mask};
  const auto nodes = group_by(topology_.get(), HWLOC_OBJ_NUMANODE, mask);
  if (selector.numa_node) {
    placement = {.traffic = cpus_on_node(topology_.get(), *selector.numa_node, mask, allowed),
                 .numa_node = selector.numa_node,
                 .binds_memory = true};
  } else if (nodes.size() > 1 && selector.follows_device && !selector.cpus &&
             std::ranges::includes(mask, allowed)) {
    // If the device has no NUMA node, at least keep both ends on the same node.
    if (!device_node && core_share != CoreShare::alone) device_node = nodes.front().first;
    for (const auto& [node, cpus] : nodes) {
      if (node != device_node) continue;
      placement = {.traffic = cpus, .numa_node = node, .binds_memory = true};
    }
  } else if (nodes.size() == 1) {
    placement.numa_node = nodes.front().first;
  }

  std::ranges::set_difference(mask, placement.traffic,
                              std::inserter(placement.housekeeping, placement.housekeeping.end()));
  if (placement.housekeeping.empty()) placement.housekeeping = mask;

  if (core_share != CoreShare::alone) {
    const auto half = half_of(topology_.get(), placement.traffic, core_share);
    placement.shares_a_core = !half;
    if (half) {
      std::ranges::set_difference(placement.traffic, *half,
                                  std::inserter(placement.other_end, placement.other_end.end()));
      placement.traffic = *half;
    }
  }
  return placement;
}

void Topology::apply(const Placement& placement,
                     std::thread::native_handle_type housekeeper) const {
  hwloc_topology_t topology = topology_.get();
  if (hwloc_set_cpubind(topology, bitmap_of(placement.traffic).get(), HWLOC_CPUBIND_THREAD) != 0 ||
      hwloc_set_thread_cpubind(topology, housekeeper, bitmap_of(placement.housekeeping).get(), 0) !=
          0)
    throw system_failure("cannot bind to the chosen cores", errno);
  if (!placement.binds_memory || !placement.numa_node) return;

  // A policy from numactl stays. Where a container forbids these calls, the first touch from the
  // bound thread puts pages on the same node.
  constexpr int flags = HWLOC_MEMBIND_THREAD | HWLOC_MEMBIND_BYNODESET;
  hwloc_membind_policy_t policy{};
  if (hwloc_get_membind(topology, bitmap_of({}).get(), &policy, flags) == 0 &&
      policy == HWLOC_MEMBIND_FIRSTTOUCH)
    hwloc_set_membind(topology, bitmap_of({*placement.numa_node}).get(), HWLOC_MEMBIND_BIND, flags);
}

}  // namespace perftest
