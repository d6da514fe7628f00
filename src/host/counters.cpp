#include "host/counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <fstream>
#include <numeric>

#include "util/error.h"
#include "util/text.h"

namespace perftest {

CpuTimes read_cpu_times() {
  // /proc/stat's later guest fields are already included in `user` and `nice`.
  enum Field : std::uint8_t {
    user,
    nice,
    system,
    idle,
    io_wait,
    interrupt,
    soft_interrupt,
    stolen,
    count
  };
  std::array<std::uint64_t, count> ticks{};
  std::ifstream file("/proc/stat");
  std::string label;
  file >> label;
  for (std::uint64_t& field : ticks) file >> field;
  const std::uint64_t total = std::accumulate(ticks.begin(), ticks.end(), std::uint64_t{0});
  return {.busy = total - ticks[idle] - ticks[io_wait] - ticks[stolen], .total = total};
}

std::optional<double> percent_busy(CpuTimes before, CpuTimes after) {
  if (after.total <= before.total) return std::nullopt;
  return std::min(100.0, 100.0 * static_cast<double>(after.busy - before.busy) /
                             static_cast<double>(after.total - before.total));
}

// The kernel compares whole ticks, and counts the one in which the lifespan ends as part of it.
Duration counter_cache_time(const std::string& port_folder) {
  constexpr unsigned longest_lifespan_ms = 10'000;  // The kernel accepts no more.
  unsigned lifespan_ms = 0;
  if (!(std::ifstream(port_folder + "/hw_counters/lifespan") >> lifespan_ms)) return {};
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
  return std::chrono::milliseconds(std::min(lifespan_ms, longest_lifespan_ms)) +
         (2 * Duration(tick.tv_nsec));
}

std::vector<std::uint64_t> read_counters(const std::string& folder,
                                         std::span<const std::string> names) {
  std::vector<std::uint64_t> values;
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", folder, name);
    if (!(std::ifstream(path) >> values.emplace_back()))
      throw Error("cannot read a counter from " + printable(path), {},
                  "name it from the port's folder, such as counters/port_xmit_data");
  }
  return values;
}

}  // namespace perftest
