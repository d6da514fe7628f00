#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "util/descriptor.h"

namespace perftest {

// The whole machine's time so far, in the kernel's ticks.
struct CpuTimes {
  std::uint64_t busy = 0;  // This includes system and interrupt time.
  std::uint64_t total = 0;
};

[[nodiscard]] CpuTimes read_cpu_times();
// Returns nothing if no tick passed between the two readings.
[[nodiscard]] std::optional<double> percent_busy(CpuTimes before, CpuTimes after);

// The kernel caches a port's hw_counters. Returns how long to wait after the traffic ends for fresh
// values, or zero if the port has no such counters.
[[nodiscard]] Duration counter_cache_time(const std::string& port_folder);

// Each name is a file under `folder`.
[[nodiscard]] std::vector<std::uint64_t> read_counters(const std::string& folder,
                                                       std::span<const std::string> names);

}  // namespace perftest
