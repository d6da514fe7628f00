#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace perftest {

// What an interface's driver says of it. Unlike sysfs, these follow the process's network
// namespace.

// Makes an ioctl whose request points to `data`. False if it fails.
bool ask_driver(const std::string& interface, unsigned long request, void* data);

[[nodiscard]] std::optional<double> interface_bits_per_second(const std::string& interface);
[[nodiscard]] std::optional<std::uint32_t> receive_queue_count(const std::string& interface);

struct HardwareTimestamps {
  int clock_index = 0;  // The interface's clock is /dev/ptp with this number.
  bool is_on = false;   // Every received frame is stamped now.
};
// Nothing unless the interface can stamp every frame that it receives.
[[nodiscard]] std::optional<HardwareTimestamps> hardware_timestamps(const std::string& interface);

}  // namespace perftest
