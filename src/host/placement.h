#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "host/hwloc_topology.h"

namespace perftest {

using Cpus = std::set<unsigned>;

// Returns text such as "0-3,8".
[[nodiscard]] std::string show_cpus(const Cpus& cpus);

// Returns false if the thread may use none of the CPUs.
bool pin_thread(std::thread::native_handle_type thread, const Cpus& cpus);

// Which of the chosen cores a process takes: with --loopback the two ends split them.
enum class CoreShare : std::uint8_t { alone, first_of_two, second_of_two };

struct Placement {
  Cpus traffic;
  Cpus housekeeping;
  Cpus other_end;                     // With --loopback, the other end's traffic runs here.
  std::optional<unsigned> numa_node;  // This is set if the traffic runs on a single node.
  bool binds_memory = false;
  bool shares_a_core = false;
};

// The placement that the user asked for.
struct PlacementSelector {
  std::optional<Cpus> cpus;
  std::optional<unsigned> numa_node;
  bool follows_device = true;
};

class Topology {
 public:
  // Loads this machine's topology, or one given in hwloc's synthetic notation.
  explicit Topology(const char* synthetic = nullptr);

  // Returns the calling thread's affinity mask.
  [[nodiscard]] Cpus mask() const;

  // Chooses CPUs near the device, unless the user narrowed the mask or asked for a placement.
  [[nodiscard]] Placement place(const Cpus& inherited, std::optional<unsigned> device_node,
                                CoreShare core_share, const PlacementSelector& selector = {}) const;

  // Orders the CPUs so that every core is used once before any SMT sibling.
  [[nodiscard]] std::vector<unsigned> in_spreading_order(const Cpus& cpus) const;

  // Binds the calling thread, the memory that it touches from now on, and the housekeeping thread.
  void apply(const Placement& placement, std::thread::native_handle_type housekeeper) const;

 private:
  HwlocTopology topology_;
};

}  // namespace perftest
