#include "backend/fabric/region.h"

#include <fmt/format.h>
#include <rdma/fi_endpoint.h>

#include <algorithm>
#include <array>
#include <random>

#include "host/locked_memory.h"
#include "util/mapping.h"
#include "util/units.h"

namespace perftest {
namespace {

// Whoever can reach the endpoint and knows the key can reach the memory, so it is hard to guess.
std::uint64_t random_key(const fi_info& info) {
  std::random_device entropy;
  const std::size_t bytes = std::clamp<std::size_t>(info.domain_attr->mr_key_size, 1, 8);
  return ((std::uint64_t{entropy()} << 32U) | entropy()) >> (65 - (8 * bytes));
}

[[noreturn]] void fail_registration(const RegionRequest& request, bool is_on_gpu, int code) {
  const std::string what =
      "libfabric cannot register a buffer of " + show_bytes(request.memory.bytes);
  if (is_on_gpu)
    throw fabric_failure(
        what + " with FI_HMEM", code,
        fmt::format("use a libfabric that was built for {}; FI_LOG_LEVEL=warn may say more",
                    name_in(gpu_kind_names, request.gpu_plan->kind)));
  if (code == -FI_ENOMEM) throw pinning_failure(what, ENOMEM, request.memory.bytes);
  throw fabric_failure(what, code);
}

}  // namespace

Region::Region(fid_domain& domain, const fi_info& info, const RegionRequest& request)
    : base_((info.domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0 ? 0
                                                               : address_of(request.memory.data)) {
  const bool is_on_gpu = request.gpu != nullptr && request.gpu_plan->memory != CudaMemory::host;
  if (request.remote_access == 0 && !is_on_gpu && (info.domain_attr->mr_mode & FI_MR_LOCAL) == 0)
    return;
  const iovec range{request.memory.data, request.memory.bytes};
  // A newer library may copy the whole of its own, longer structure.
  struct {
    fi_mr_attr known;
    std::array<std::uint64_t, 16> later;
  } padded{};
  fi_mr_attr& attributes = padded.known;
  attributes.mr_iov = &range;
  attributes.iov_count = 1;
  attributes.access = FI_SEND | FI_RECV | FI_READ | FI_WRITE | request.remote_access;
  if (is_on_gpu) {
    attributes.iface = request.gpu_plan->kind == GpuKind::cuda ? FI_HMEM_CUDA : FI_HMEM_ROCR;
    attributes.device.cuda = static_cast<int>(request.gpu->facts.index);
  }
  fid_mr* mr = nullptr;
  int code = -FI_ENOKEY;
  // A short key may be in use already.
  for (int tries = 0; code == -FI_ENOKEY && tries < 16; ++tries) {
    if ((info.domain_attr->mr_mode & FI_MR_PROV_KEY) == 0)
      attributes.requested_key = random_key(info);
    code = fi_mr_regattr(&domain, &attributes, 0, &mr);
  }
  if (code != 0) fail_registration(request, is_on_gpu, code);
  mr_.reset(mr);
  if (!binds_regions_to_endpoints(info) || request.endpoint == nullptr) return;
  check_fabric_call(fi_mr_bind(mr, &request.endpoint->fid, 0), "bind a memory region");
  check_fabric_call(fi_mr_enable(mr), "enable a memory region");
}

}  // namespace perftest
