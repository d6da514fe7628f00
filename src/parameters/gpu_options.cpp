#include "parameters/gpu_options.h"

#include "host/data_direct.h"
#include "host/pci_tree.h"
#include "parameters/tool_sets.h"

namespace perftest {
namespace {

Value gpu_choice(std::optional<GpuChoice> GpuOptions::* member) {
  const auto read = [](std::string_view typed) {
    if (typed == "auto") return std::optional(GpuChoice{});
    if (!parse_number(typed)) return std::optional<GpuChoice>();
    return std::optional(
        GpuChoice{static_cast<std::uint32_t>(read_integer(typed, {0, int_max}, Quantity::count))});
  };
  return parsed(member, "n/auto", "it is the GPU's number, or auto", read, [](GpuChoice choice) {
    return choice.index ? std::to_string(*choice.index) : "auto";
  });
}

Value gpu_address() {
  return parsed(&Options::cuda_address, "address", "it is a PCI address, such as 0000:3b:00.0",
                read_pci_address, [](const std::string& address) { return address; });
}

Value cuda_memory() {
  const auto read = [](std::string_view typed) {
    const std::int64_t number = read_integer(typed, {0, 4}, Quantity::count);
    return number == 2 || number == 3 ? std::nullopt
                                      : std::optional(static_cast<CudaMemory>(number));
  };
  return parsed(&Options::cuda_memory, "n", "perftest has only 0, 1 and 4", read,
                [](CudaMemory memory) { return std::to_string(static_cast<int>(memory)); });
}

}  // namespace

std::vector<std::string> with_gpu_named(std::vector<std::string> words) {
  for (auto word = words.begin(); word != words.end(); ++word)
    if (const auto next = word + 1;
        *word == "--use_cuda" && (next == words.end() || (*next != "auto" && !parse_number(*next))))
      *word += "=0";
  return words;
}

// clang-format off
OptionGroup gpu_options() {
  using tools::verbs;
  const Library data_direct{"a libmlx5 that has Data Direct", has_data_direct()};
  return {"GPU memory", {
    {.name = "use_cuda", .value = gpu_choice(&Options::cuda), .tools = verbs, .level = Level::stand_in,
     .help = "Put the buffer on this CUDA GPU, or with auto on the nearest to the adapter"},
    {.name = "use_cuda_bus_id", .value = gpu_address(), .tools = verbs, .level = Level::stand_in, .help = "Put it on the CUDA GPU with this PCI address"},
    {.name = "cuda_mem_type", .value = cuda_memory(), .tools = verbs, .level = Level::stand_in,
     .help = "0 for the GPU's own memory, 1 for managed memory, 4 for the host's (default 0)"},
    {.name = "use_cuda_dmabuf", .value = flag(&Options::cuda_dma_buf), .tools = verbs, .level = Level::stand_in,
     .help = "Register it through dma-buf, even if the peer-memory module is loaded"},
    {.name = "use_cuda_pcie_mapping", .value = flag(&Options::pcie_mapping), .tools = verbs, .level = Level::stand_in,
     .help = "Map that dma-buf through PCIe BAR1"},
    {.name = "use_data_direct", .value = flag(&Options::data_direct), .tools = verbs, .level = Level::stand_in, .needs = data_direct,
     .help = "Reach that dma-buf through the adapter's Data Direct function"},
    {.name = "use_rocm", .value = gpu_choice(&Options::rocm), .tools = verbs, .level = Level::stand_in,
     .help = "Put the buffer on this ROCm GPU, or with auto on the nearest to the adapter"},
    {.name = "use_rocm_dmabuf", .value = flag(&Options::rocm_dma_buf), .tools = verbs, .level = Level::stand_in,
     .help = "Register it through dma-buf, even if the driver has peer memory"},
    {.name = "use_opencl", .value = integer(&Options::opencl, {0, int_max}), .tools = verbs, .level = Level::real_kernel,
     .help = "Take the buffer from this OpenCL device's shared virtual memory"},
    {.name = "opencl_platform_id", .value = integer(&Options::opencl_platform, {0, int_max}), .tools = verbs,
     .help = "That device's platform (default 0)"},
  }};
}
// clang-format on

}  // namespace perftest
