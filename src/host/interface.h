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

}  // namespace perftest
