
#include "host/data_direct.h"
#include "host/pci_tree.h"
#include "options/features/features.h"
#include "options/make_plan.h"

namespace perftest {

namespace {

using namespace tools;

Value gpu_choice(std::optional<GpuChoice> GpuOptions::* member) {
  const auto read = [](std::string_view input) {
    if (input == "auto") return std::optional(GpuChoice{});
    if (!parse_number(input)) return std::optional<GpuChoice>();
    return std::optional(
        GpuChoice{static_cast<std::uint32_t>(read_integer(input, {0, int_max}, Quantity::count))});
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
  const auto read = [](std::string_view input) {
    const std::int64_t number = read_integer(input, {0, 4}, Quantity::count);
    return number == 2 || number == 3 ? std::nullopt
                                      : std::optional(static_cast<CudaMemory>(number));
  };
  return parsed(&Options::cuda_memory, "n", "perftest has only 0, 1 and 4", read,
                [](CudaMemory memory) { return std::to_string(static_cast<int>(memory)); });
}

Value gpu_touches() {
  const auto read = [](std::string_view input) {
    constexpr auto names = name_table<bool>({{false, "once"}, {true, "infinite"}});
    return std::optional(read_choice(lower_case(input), names));
  };
  return parsed(&Options::gpu_touch_is_endless, "once/infinite", "", read,
                [](bool endless) { return endless ? "infinite" : "once"; });
}

Json describe(const GpuPlan& gpu) {
  return {{"runtime", name_in(gpu_kind_names, gpu.kind)},
          {"index", json_of(gpu.index)},
          {"pci_address", json_of(gpu.pci_address)},
          {"platform", gpu.platform},
          {"cuda_mem_type", static_cast<int>(gpu.memory)},
          {"dma_buf", gpu.needs_dma_buf},
          {"pcie_mapping", gpu.pcie_mapping},
          {"data_direct", gpu.data_direct}};
}

void refuse_two_memories(const Options& options) {
  std::vector<std::string> kinds;
  for (const auto& [is_given, option] :
       {std::pair{options.mapped_file.has_value(), "--mmap"},
        {options.cuda.has_value(), "--use_cuda"},
        {options.cuda_address && !options.cuda, "--use_cuda_bus_id"},
        {options.rocm.has_value(), "--use_rocm"},
        {options.opencl.has_value(), "--use_opencl"},
        {options.has("use_hugepages") && options.uses_gpu(), "--use_hugepages"}})
    if (is_given) kinds.emplace_back(option);
  if (kinds.size() > 1)
    throw Error(join(kinds, " and ") + " each say where the buffer is", {}, "give one of them");
}

void check_gpu(const Options& options) {
  refuse_two_memories(options);
  refuse_if(options.cuda_dma_buf && !options.uses_cuda(), "--use_cuda_dmabuf needs --use_cuda");
  refuse_if(options.cuda_memory && !options.uses_cuda(), "--cuda_mem_type needs --use_cuda");
  refuse_if(options.gpu_touch_is_endless.has_value() && !options.uses_cuda() && !options.opencl,
            "--gpu_touch needs --use_cuda");
  const auto gpu = gpu_asked_for(options);
  if (!gpu) return;
  refuse_if(gpu->needs_dma_buf && !gpu->is_device_memory(),
            "--use_cuda_dmabuf needs a --cuda_mem_type of 0");
  refuse_both(options.has("odp") && gpu->is_device_memory(), "--odp", "a GPU's own memory",
              "only managed and shared virtual memory are paged");
  refuse_both(options.null_mr, "--use-null-mr", "GPU memory",
              "its traffic would never reach the GPU");
  refuse_both(options.processing_hint.has_value(), "--ph", "GPU memory",
              "the hints steer data into a CPU's cache");
}

void plan_gpu(const Planning& planning) {
  planning.stream.memory.gpu = gpu_asked_for(planning.options);
  planning.stream.workload.has_gpu = planning.agreed.has_gpu;
  if (planning.options.gpu_touch_is_endless.has_value() && planning.is_measured())
    planning.plan.unavailable.emplace_back("--gpu_touch");
}

void finish_gpu(const Planning& planning) {
  const StreamPlan& stream = planning.stream;
  if (stream.memory.gpu && stream.queues.inline_bytes >= stream.workload.sizes.front())
    throw Error(fmt::format("--inline_size (-I) of {} cannot run with GPU memory",
                            stream.queues.inline_bytes),
                "the CPU copies a message that is sent inline", "leave it out");
}

}  // namespace

std::vector<std::string> with_gpu_named(std::vector<std::string> words) {
  for (auto word = words.begin(); word != words.end(); ++word)
    if (const auto next = word + 1;
        *word == "--use_cuda" && (next == words.end() || (*next != "auto" && !parse_number(*next))))
      *word += "=0";
  return words;
}

// As in perftest, an address overrules an index.
std::optional<GpuPlan> gpu_asked_for(const GpuOptions& options) {
  if (options.uses_cuda())
    return GpuPlan{.kind = GpuKind::cuda,
                   .index = options.cuda_address ? std::nullopt : options.cuda->index,
                   .pci_address = options.cuda_address,
                   .memory = options.cuda_memory.value_or(CudaMemory::device),
                   .needs_dma_buf = options.cuda_dma_buf,
                   .pcie_mapping = options.pcie_mapping || options.data_direct,
                   .data_direct = options.data_direct};
  if (options.rocm)
    return GpuPlan{
        .kind = GpuKind::rocm, .index = options.rocm->index, .needs_dma_buf = options.rocm_dma_buf};
  if (options.opencl)
    return GpuPlan{.kind = GpuKind::opencl,
                   .index = options.opencl,
                   .platform = options.opencl_platform.value_or(0)};
  return std::nullopt;
}

// clang-format off
Feature gpu_feature() {
  const Library data_direct{"a libmlx5 that has Data Direct", has_data_direct()};
  return {.title = "GPU memory", .options = {
    {.name = "use_cuda", .value = gpu_choice(&Options::cuda), .tools = verbs, .level = Level::mock,
     .help = "Put the buffer on this CUDA GPU, or with auto on the nearest to the adapter"},
    {.name = "use_cuda_bus_id", .value = gpu_address(), .tools = verbs, .level = Level::mock,
     .help = "Put it on the CUDA GPU with this PCI address"},
    {.name = "cuda_mem_type", .value = cuda_memory(), .tools = verbs, .level = Level::mock,
     .help = "0 for the GPU's own memory, 1 for managed memory, 4 for the host's (default 0)"},
    {.name = "use_cuda_dmabuf", .value = flag(&Options::cuda_dma_buf), .tools = verbs,
     .api = Api::verbs,
     .level = Level::mock,
     .help = "Register it through dma-buf, even if the peer-memory module is loaded"},
    {.name = "use_cuda_pcie_mapping", .value = flag(&Options::pcie_mapping), .tools = verbs,
     .api = Api::verbs,
     .level = Level::mock, .needs = "use_cuda_dmabuf",
     .help = "Map that dma-buf through PCIe BAR1"},
    {.name = "use_data_direct", .value = flag(&Options::data_direct), .tools = verbs,
     .api = Api::verbs,
     .level = Level::mock, .library = data_direct, .needs = "use_cuda_dmabuf",
     .help = "Reach that dma-buf through the adapter's Data Direct function"},
    {.name = "use_rocm", .value = gpu_choice(&Options::rocm), .tools = verbs, .level = Level::mock,
     .help = "Put the buffer on this ROCm GPU, or with auto on the nearest to the adapter"},
    {.name = "use_rocm_dmabuf", .value = flag(&Options::rocm_dma_buf), .tools = verbs,
     .api = Api::verbs,
     .level = Level::mock, .needs = "use_rocm",
     .help = "Register it through dma-buf, even if the driver has peer memory"},
    {.name = "use_opencl", .value = integer(&Options::opencl, {0, int_max}), .tools = verbs,
     .api = Api::verbs,
     .level = Level::real_kernel,
     .help = "Take the buffer from this OpenCL device's shared virtual memory"},
    {.name = "opencl_platform_id", .value = integer(&Options::opencl_platform, {0, int_max}),
     .tools = verbs, .api = Api::verbs, .needs = "use_opencl",
     .help = "That device's platform (default 0)"},
    {.name = "gpu_touch", .value = gpu_touches(), .tools = traffic, .level = Level::dry_run},
  }, .settings = {
    {"gpu", +[](const StreamPlan& stream) { return stream.memory.gpu ? describe(*stream.memory.gpu) : Json(); }},
  }, .check = check_gpu, .plan = plan_gpu, .finish = finish_gpu};
}
// clang-format on

}  // namespace perftest
