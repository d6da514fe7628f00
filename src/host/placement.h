#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "host/hwloc_topology.h"

namespace perftest {

using Cpus = std::set<unsigned>;

// Such as "0-3,8".
[[nodiscard]] std::string show_cpus(const Cpus& cpus);

// False if none of them may be used.
bool pin_thread(std::thread::native_handle_type thread, const Cpus& cpus);

// Which of the chosen cores a process takes: with --loopback the two ends split them.
enum class CoreShare : std::uint8_t { alone, first_of_two, second_of_two };

struct Placement {
  Cpus traffic;
  Cpus housekeeping;
  Cpus other_end;                     // the other end's traffic, with --loopback
  std::optional<unsigned> numa_node;  // the one that the traffic runs on, if it is only one
  bool binds_memory = false;
  bool shares_a_core = false;
};

// What the user has said of it.
struct PlacementSelector {
  std::optional<Cpus> cpus;
  std::optional<unsigned> numa_node;
  bool follows_device = true;
};

class Topology {
 public:
  // This machine, or one in hwloc's synthetic notation.
  explicit Topology(const char* synthetic = nullptr);

  // The calling thread's mask.
  [[nodiscard]] Cpus mask() const;

  // Near the device, unless the user has narrowed the mask or has a wish.
  [[nodiscard]] Placement place(const Cpus& inherited, std::optional<unsigned> device_node,
                                CoreShare core_share, const PlacementSelector& selector = {}) const;

  // One CPU of each core first, and then their siblings.
  [[nodiscard]] std::vector<unsigned> in_spreading_order(const Cpus& cpus) const;

  // Binds the calling thread, with the memory that it goes on to touch, and the housekeeper.
  void apply(const Placement& placement, std::thread::native_handle_type housekeeper) const;

 private:
  HwlocTopology topology_;
};

}  // namespace perftest
