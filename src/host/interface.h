#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace perftest {

// A network interface in this process's namespace.
struct Interface {
  std::string name;
  int index = 0;
  std::array<std::uint8_t, 6> mac{};
  std::uint32_t mtu_bytes = 0;
  bool carries_ethernet = false;
  bool is_loopback = false;
  bool is_up = false;
  bool has_carrier = false;
  // This lags the carrier. Until it is set, the kernel drops what is sent.
  bool is_running = false;
};

[[nodiscard]] std::vector<Interface> list_interfaces();
[[nodiscard]] std::optional<Interface> find_interface(std::string_view name);
[[nodiscard]] std::optional<Interface> find_interface(int index);

// A VLAN interface's parent, and the id in its tags.
struct VlanParent {
  Interface interface;
  std::uint16_t id = 0;
};
// Nothing unless the interface adds one 802.1Q tag to an untagged one in this namespace.
[[nodiscard]] std::optional<VlanParent> parent_of_vlan(int index);

// Counts the frames that came to the interface, and for which it or the kernel had no room.
[[nodiscard]] std::uint64_t receive_drops(std::string_view name);

// A virtual interface, such as veth, leaves the sender's queue where a driver records its own.
[[nodiscard]] bool records_receive_queues(const Interface& interface);

}  // namespace perftest
