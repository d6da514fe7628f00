#include "host/counters.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>

#include "base/error.h"
#include "base/text.h"

namespace perftest {

CpuTimes read_cpu_times() {
  // The fields that follow these, of guests, are part of the first two.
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
