#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace perftest {

// Named facts about one end of a run, for the result file.
using Facts = std::map<std::string, std::string>;

[[nodiscard]] Facts machine_facts();

// The value in the first "name : value" line of a /proc file.
[[nodiscard]] std::string proc_field(const char* path, std::string_view name);

// False if the cycle counter may change its rate, or differ between cores.
[[nodiscard]] bool has_steady_cycle_counter();

[[nodiscard]] std::uint32_t cache_line_bytes();
[[nodiscard]] std::uint64_t available_memory_bytes();

[[nodiscard]] std::optional<std::uint64_t> huge_page_bytes();
// `device_path` is the device's folder in sysfs.
[[nodiscard]] std::optional<unsigned> numa_node_of(const std::string& device_path);

}  // namespace perftest
