#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace perftest {

using Counters = std::map<std::string, std::uint64_t>;

// What lies between two PCI devices. The number is a distance, and result files hold it.
enum class PciPath : std::uint8_t { one_switch = 0, switches = 1, cpu = 2, sockets = 3 };

// Why the kernel may react to a raw test's frames. Result files hold the number.
enum class Unguarded : std::uint8_t { lacks_privilege = 1, shares_ports = 2 };

// Facts about one end's host and link that may explain its results. Unknown values are absent.
struct Conditions {
  using Figure = std::optional<double>;

  Figure link_bits_per_second;
  Figure mtu_bytes;  // This is the path MTU.
  Figure port_mtu_bytes;
  Figure pcie_gigatransfers;
  Figure pcie_lanes;
  Figure best_pcie_gigatransfers;
  Figure best_pcie_lanes;
  Figure unguarded;  // This holds an Unguarded.
  std::optional<std::string> xdp_mode;
  // These four flags are 1 if the condition holds and affects the test.
  Figure slow_relaxed_ordering;
  Figure no_blueflame;
  Figure lacks_flow_places;
  Figure has_unused_timestamps;
  Figure device_numa_node;
  Figure traffic_numa_node;
  Figure numa_distance;  // A node's distance to itself is 10.
  Figure gpu_index;
  Figure gpu_path;  // This holds a PciPath.
  Figure nearest_gpu_index;
  Figure nearest_gpu_path;
  std::optional<std::string> governor;
  Counters counters;  // These are changes, not absolute values.

  Figure threads;
  Figure cores;  // The threads had this many cores.
  Figure loop_seconds;
  Figure descheduled_seconds;  // This is part of `loop_seconds`.
  // The next three describe the stream in which the sender waited least.
  Figure sent_size_bytes;
  Figure sent_messages;
  Figure empty_polls;

  // Returns the PCIe rate before packet headers. The line coding is 8b/10b up to 5 GT/s, and
  // 128b/130b or better above that.
  [[nodiscard]] Figure pcie_bits_per_second() const {
    if (!pcie_gigatransfers || !pcie_lanes) return std::nullopt;
    return *pcie_gigatransfers * 1e9 * *pcie_lanes * (pcie_gigatransfers <= 5 ? 0.8 : 128.0 / 130);
  }
};

// The figures' names in result files and in the control protocol.
inline constexpr auto condition_figures =
    std::to_array<std::pair<std::string_view, Conditions::Figure Conditions::*>>({
        {"link_bits_per_second", &Conditions::link_bits_per_second},
        {"mtu_bytes", &Conditions::mtu_bytes},
        {"port_mtu_bytes", &Conditions::port_mtu_bytes},
        {"pcie_gigatransfers", &Conditions::pcie_gigatransfers},
        {"pcie_lanes", &Conditions::pcie_lanes},
        {"best_pcie_gigatransfers", &Conditions::best_pcie_gigatransfers},
        {"best_pcie_lanes", &Conditions::best_pcie_lanes},
        {"slow_relaxed_ordering", &Conditions::slow_relaxed_ordering},
        {"no_blueflame", &Conditions::no_blueflame},
        {"unguarded", &Conditions::unguarded},
        {"lacks_flow_places", &Conditions::lacks_flow_places},
        {"has_unused_timestamps", &Conditions::has_unused_timestamps},
        {"device_numa_node", &Conditions::device_numa_node},
        {"traffic_numa_node", &Conditions::traffic_numa_node},
        {"numa_distance", &Conditions::numa_distance},
        {"gpu_index", &Conditions::gpu_index},
        {"gpu_path", &Conditions::gpu_path},
        {"nearest_gpu_index", &Conditions::nearest_gpu_index},
        {"nearest_gpu_path", &Conditions::nearest_gpu_path},
        {"threads", &Conditions::threads},
        {"cores", &Conditions::cores},
        {"loop_seconds", &Conditions::loop_seconds},
        {"descheduled_seconds", &Conditions::descheduled_seconds},
        {"sent_size_bytes", &Conditions::sent_size_bytes},
        {"sent_messages", &Conditions::sent_messages},
        {"empty_polls", &Conditions::empty_polls},
    });

}  // namespace perftest
