#include "host/machine.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <fstream>
#include <limits>

#include "util/text.h"
#include "util/units.h"

namespace perftest {
namespace {

std::optional<std::uint64_t> memory_figure(std::string_view name) {
  std::string amount = proc_field("/proc/meminfo", name);
  std::erase(amount, ' ');
  const auto bytes = parse_bytes(amount);
  return bytes ? std::optional(static_cast<std::uint64_t>(*bytes)) : std::nullopt;
}

[[maybe_unused]] bool has_word(const std::string& words, const std::string& word) {
  return (' ' + words + ' ').find(' ' + word + ' ') != std::string::npos;
}

}  // namespace

std::string proc_field(const char* path, std::string_view name) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(name)) continue;
    const auto value = line.find_first_not_of(" \t:", name.size());
    return value == std::string::npos ? "" : line.substr(value);
  }
  return {};
}

Facts machine_facts() {
  utsname system{};
  uname(&system);
  Facts facts{{"host", system.nodename},
              {"kernel", system.release},
              {"architecture", system.machine},
              {"version", PACKAGE_NAME " " PACKAGE_VERSION}};
  if (auto cpu = proc_field("/proc/cpuinfo", "model name"); !cpu.empty())
    facts["cpu"] = std::move(cpu);
  return facts;
}

bool has_steady_cycle_counter() {
#if defined(__x86_64__)
  // The kernel checks the counter across cores, and withdraws it as a clock source if it fails.
  const std::string sources = "/sys/devices/system/clocksource/clocksource0/";
  if (first_line_of(sources + "current_clocksource") == "tsc") return true;
  const std::string flags = proc_field("/proc/cpuinfo", "flags");
  return has_word(first_line_of(sources + "available_clocksource").value_or(""), "tsc") &&
         has_word(flags, "constant_tsc") && has_word(flags, "nonstop_tsc");
#elif defined(__aarch64__)
  return true;
#else
  return false;
#endif
}

std::uint32_t cache_line_bytes() {
  constexpr std::uint32_t usual = 64;
  const long reported = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
  return reported > 0 ? static_cast<std::uint32_t>(reported) : usual;
}

std::uint64_t available_memory_bytes() {
  return memory_figure("MemAvailable").value_or(std::numeric_limits<std::uint64_t>::max());
}

std::optional<std::uint64_t> huge_page_bytes() { return memory_figure("Hugepagesize"); }

std::optional<unsigned> numa_node_of(const std::string& device_path) {
  const auto node = parse_number(first_line_of(device_path + "/device/numa_node").value_or(""));
  if (!node || *node < 0) return std::nullopt;
  return static_cast<unsigned>(*node);
}

}  // namespace perftest
