#include "parameters/gpu_plan.h"

#include <vector>

#include "base/error.h"
#include "base/text.h"
#include "parameters/refusals.h"
#include "parameters/request.h"

namespace perftest {
namespace {

void refuse_two_memories(const Request& request) {
  std::vector<std::string> kinds;
  for (const auto& [is_typed, option] :
       {std::pair{request.mapped_file.has_value(), "--mmap"},
        {request.cuda.has_value(), "--use_cuda"},
        {request.cuda_address && !request.cuda, "--use_cuda_bus_id"},
        {request.rocm.has_value(), "--use_rocm"},
        {request.opencl.has_value(), "--use_opencl"},
        {request.huge_pages && request.uses_gpu(), "--use_hugepages"}})
    if (is_typed) kinds.emplace_back(option);
  if (kinds.size() > 1)
    throw Error(join(kinds, " and ") + " each say where the buffer is", {}, "give one of them");
}

void refuse_lone_modifiers(const Request& request) {
  refuse_if(request.cuda_dma_buf && !request.uses_cuda(), "--use_cuda_dmabuf needs --use_cuda");
  refuse_if(request.cuda_memory && !request.uses_cuda(), "--cuda_mem_type needs --use_cuda");
  refuse_if(request.data_direct && !request.cuda_dma_buf,
            "--use_data_direct needs --use_cuda_dmabuf");
  refuse_if(request.pcie_mapping && !request.cuda_dma_buf,
            "--use_cuda_pcie_mapping needs --use_cuda_dmabuf");
  refuse_if(request.gpu_touches_for_ever.has_value() && !request.uses_cuda() && !request.opencl,
            "--gpu_touch needs --use_cuda");
  refuse_if(request.rocm_dma_buf && !request.rocm, "--use_rocm_dmabuf needs --use_rocm");
  refuse_if(request.opencl_platform && !request.opencl, "--opencl_platform_id needs --use_opencl");
}

}  // namespace

// As in perftest, an address overrules an index.
std::optional<GpuPlan> plan_gpu(const GpuRequest& request) {
  if (request.uses_cuda())
    return GpuPlan{.kind = GpuKind::cuda,
                   .index = request.cuda_address ? std::nullopt : request.cuda->index,
                   .pci_address = request.cuda_address,
                   .memory = request.cuda_memory.value_or(CudaMemory::device),
                   .needs_dma_buf = request.cuda_dma_buf,
                   .pcie_mapping = request.pcie_mapping || request.data_direct,
                   .data_direct = request.data_direct};
  if (request.rocm)
    return GpuPlan{
        .kind = GpuKind::rocm, .index = request.rocm->index, .needs_dma_buf = request.rocm_dma_buf};
  if (request.opencl)
    return GpuPlan{.kind = GpuKind::opencl,
                   .index = request.opencl,
                   .platform = request.opencl_platform.value_or(0)};
  return std::nullopt;
}

void refuse_impossible_gpu(const Request& request) {
  refuse_two_memories(request);
  refuse_lone_modifiers(request);
  const auto gpu = plan_gpu(request);
  if (!gpu) return;
  const bool is_device_memory = gpu->is_device_memory();
  refuse_if(gpu->needs_dma_buf && !is_device_memory,
            "--use_cuda_dmabuf needs a --cuda_mem_type of 0");
  refuse_if(request.on_demand_paging && is_device_memory,
            "--odp cannot run with a GPU's own memory",
            "only managed and shared virtual memory are paged");
  refuse_if(request.null_mr, "--use-null-mr cannot run with GPU memory",
            "its traffic would never reach the GPU");
  refuse_if(request.processing_hint.has_value(), "--ph cannot run with GPU memory");
}

}  // namespace perftest
