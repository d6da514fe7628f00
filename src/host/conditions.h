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

// What may explain one end's figures. What is unknown is absent.
struct Conditions {
  using Figure = std::optional<double>;

  Figure link_bits_per_second;
  Figure mtu_bytes;  // of the path
  Figure port_mtu_bytes;
  Figure pcie_gigatransfers;
  Figure pcie_lanes;
  Figure best_pcie_gigatransfers;
  Figure best_pcie_lanes;
  // Each is 1 where it holds and matters to the test.
  Figure slow_relaxed_ordering;
  Figure no_blueflame;
  Figure device_numa_node;
  Figure traffic_numa_node;
  Figure numa_distance;  // 10 is a node's own
  Figure gpu_index;
  Figure gpu_path;  // a PciPath
  Figure nearest_gpu_index;
  Figure nearest_gpu_path;
  std::optional<std::string> governor;
  Counters counters;  // the change in each

  Figure threads;
  Figure cores;  // that they had
  Figure loop_seconds;
  Figure descheduled_seconds;  // of those
  // Of the stream in which the sender had least to wait for.
  Figure sent_size_bytes;
  Figure sent_messages;
  Figure empty_polls;

  // Before any packet's header. The coding is 8b/10b to 5 GT/s, and 128b/130b or better from there.
  [[nodiscard]] Figure pcie_bits_per_second() const {
    if (!pcie_gigatransfers || !pcie_lanes) return std::nullopt;
    return *pcie_gigatransfers * 1e9 * *pcie_lanes * (pcie_gigatransfers <= 5 ? 0.8 : 128.0 / 130);
  }
};

// By their names in a document, and on the wire.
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
