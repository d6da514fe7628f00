#include "parameters/gpu_plan.h"

#include <vector>

#include "parameters/options.h"
#include "parameters/refusals.h"
#include "util/error.h"
#include "util/text.h"

namespace perftest {
namespace {

void refuse_two_memories(const Options& options) {
  std::vector<std::string> kinds;
  for (const auto& [is_typed, option] :
       {std::pair{options.mapped_file.has_value(), "--mmap"},
        {options.cuda.has_value(), "--use_cuda"},
        {options.cuda_address && !options.cuda, "--use_cuda_bus_id"},
        {options.rocm.has_value(), "--use_rocm"},
        {options.opencl.has_value(), "--use_opencl"},
        {options.huge_pages && options.uses_gpu(), "--use_hugepages"}})
    if (is_typed) kinds.emplace_back(option);
  if (kinds.size() > 1)
    throw Error(join(kinds, " and ") + " each say where the buffer is", {}, "give one of them");
}

void refuse_lone_modifiers(const Options& options) {
  refuse_if(options.cuda_dma_buf && !options.uses_cuda(), "--use_cuda_dmabuf needs --use_cuda");
  refuse_if(options.cuda_memory && !options.uses_cuda(), "--cuda_mem_type needs --use_cuda");
  refuse_if(options.data_direct && !options.cuda_dma_buf,
            "--use_data_direct needs --use_cuda_dmabuf");
  refuse_if(options.pcie_mapping && !options.cuda_dma_buf,
            "--use_cuda_pcie_mapping needs --use_cuda_dmabuf");
  refuse_if(options.gpu_touch_is_endless.has_value() && !options.uses_cuda() && !options.opencl,
            "--gpu_touch needs --use_cuda");
  refuse_if(options.rocm_dma_buf && !options.rocm, "--use_rocm_dmabuf needs --use_rocm");
  refuse_if(options.opencl_platform && !options.opencl, "--opencl_platform_id needs --use_opencl");
}

}  // namespace

// As in perftest, an address overrules an index.
std::optional<GpuPlan> plan_gpu(const GpuOptions& options) {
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

void refuse_impossible_gpu(const Options& options) {
  refuse_two_memories(options);
  refuse_lone_modifiers(options);
  const auto gpu = plan_gpu(options);
  if (!gpu) return;
  const bool is_device_memory = gpu->is_device_memory();
  refuse_if(gpu->needs_dma_buf && !is_device_memory,
            "--use_cuda_dmabuf needs a --cuda_mem_type of 0");
  refuse_if(options.on_demand_paging && is_device_memory,
            "--odp cannot run with a GPU's own memory",
            "only managed and shared virtual memory are paged");
  refuse_if(options.null_mr, "--use-null-mr cannot run with GPU memory",
            "its traffic would never reach the GPU");
  refuse_if(options.processing_hint.has_value(), "--ph cannot run with GPU memory");
}

}  // namespace perftest
