#include "parameters/machine_options.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "parameters/tool_sets.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

using namespace tools;

Value cores() {
  const auto read = [](std::string_view typed) {
    constexpr Range numbers{0, 65535};
    std::set<unsigned> cpus;
    for (const std::string& part : split(typed, ',')) {
      const auto dash = std::min(part.find('-'), part.size());
      const auto first = read_integer(part.substr(0, dash), numbers, Quantity::count);
      const auto last = dash == part.size()
                            ? first
                            : read_integer(part.substr(dash + 1), numbers, Quantity::count);
      if (last < first) throw Error("a range runs upward, as in 0-3,8");
      for (auto cpu = first; cpu <= last; ++cpu) cpus.insert(static_cast<unsigned>(cpu));
    }
    return std::optional(cpus);
  };
  return parsed(&Options::cores, "list", "", read,
                [](const std::set<unsigned>& cpus) { return listed(cpus, ","); });
}

Value hinted_memory() {
  const auto read = [](std::string_view typed) {
    constexpr auto names = std::to_array<std::string_view>({"vm", "volatile", "pm", "persistent"});
    return std::optional(read_choice(lower_case(typed), names) >= 2);
  };
  return parsed(&Options::hinted_memory_is_persistent, "vm/pm", "", read,
                [](bool persistent) { return persistent ? "pm" : "vm"; });
}

Value gpu_touches() {
  const auto read = [](std::string_view typed) {
    constexpr auto names = std::to_array<std::string_view>({"once", "infinite"});
    return std::optional(read_choice(lower_case(typed), names) == 1);
  };
  return parsed(&Options::gpu_touch_is_endless, "once/infinite", "", read,
                [](bool endless) { return endless ? "infinite" : "once"; });
}

}  // namespace

// clang-format off
OptionGroup memory_options() {
  constexpr Library hints{"rdma-core 59 or later", HAVE_HINTS != 0};
  return {"Memory", {
    {.name = "mr_per_qp", .value = flag(&Options::mr_per_qp), .tools = bandwidth, .elsewhere = Elsewhere::accepted,
     .help = "A buffer and a memory region for each queue pair"},
    {.name = "use_hugepages", .value = flag(&Options::huge_pages), .level = Level::real_kernel,
     .help = "Take the buffer from huge pages"},
    {.name = "mmap", .value = text(&Options::mapped_file, "file"), .tools = verbs,
     .help = "Use this file, such as a PCI BAR, as the buffer. It is overwritten"},
    {.name = "mmap-offset", .value = integer(&Options::mapped_offset, {0, std::int64_t{1} << 53U}, Quantity::bytes),
     .tools = verbs, .elsewhere = Elsewhere::noted, .help = "Where in that file the buffer starts"},
    {.name = "odp", .value = flag(&Options::on_demand_paging), .level = Level::stand_in,
     .help = "Register with on-demand paging"},
    {.name = "use-null-mr", .value = flag(&Options::null_mr), .tools = reads_and_writes, .level = Level::stand_in,
     .help = "Use the adapter's null region, which has no memory, in place of this side's buffer"},
    {.name = "payload_file_path", .value = text(&Options::payload_path, "file"), .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "Fill each message from a file of words such as 0xdeadbeef, set apart by commas"},
    {.name = "disable_pcie_relaxed", .value = flag(&Options::strict_ordering), .level = Level::stand_in,
     .help = "Register without PCIe relaxed ordering"},
    {.name = "ph", .value = integer(&Options::processing_hint, {0, 3}), .tools = verbs, .level = Level::stand_in, .needs = hints,
     .help = "PCIe processing hint: 0 bidirectional, 1 requester, 2 target, 3 target with priority"},
    {.name = "tph_mem", .value = hinted_memory(), .tools = verbs, .level = Level::stand_in, .needs = hints,
     .help = "With --ph and --cpu_id, whether the memory is volatile or persistent"},
    {.name = "cpu_id", .value = integer(&Options::hinted_cpu, {0, int_max}), .tools = verbs, .level = Level::stand_in, .needs = hints,
     .help = "With --ph and --tph_mem, the CPU whose steering tag is used"},
  }};
}

OptionGroup placement_options() {
  return {"Placement", {
    {.name = "pin_cores", .value = cores(), .help = "Run on these CPUs, such as 0-3,8"},
    {.name = "numa_node", .value = integer(&Options::numa_node, {0, int_max}),
     .help = "Run and allocate on this node (default: the adapter's)"},
    {.name = "disable_numa", .value = flag(&Options::no_numa), .help = "Do not bind to the adapter's node"},
  }};
}

OptionGroup planned_options() {
  return {"Planned", {
    {.name = "gpu_touch", .value = gpu_touches(), .tools = traffic, .level = Level::dry_run},
  }};
}

OptionGroup obsolete_options() {
  constexpr Tools none{[](Test) { return false; }, "the experimental verbs, which are gone"};
  return {"From perftest 5.6", {
    {.name = "use_exp", .value = flag(&Options::experimental), .tools = verbs, .elsewhere = Elsewhere::accepted,
     .help = "Post with the ibv_wr_* calls, which replaced the experimental verbs"},
    {.name = "verb_type", .value = choice(&Options::verb_type, verb_type_names), .tools = verbs, .elsewhere = Elsewhere::noted,
     .help = "accl is the same as --use_exp"},
    {.name = "use_res_domain", .value = flag(&Options::no_lock), .level = Level::stand_in, .help = "The same as --no_lock"},
    {.name = "inline_recv", .value = integer(&Options::inline_receive, {0, int_max}), .tools = none, .elsewhere = Elsewhere::noted},
  }};
}
// clang-format on

}  // namespace perftest
