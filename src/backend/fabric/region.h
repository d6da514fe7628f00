#pragma once

#include <rdma/fi_domain.h>

#include <cstdint>
#include <optional>

#include "backend/fabric/library.h"
#include "memory/buffer.h"
#include "memory/gpu/choice.h"

namespace perftest {

struct RegionRequest {
  Memory memory;
  std::uint64_t remote_access = 0;
  // These two are set for a GPU's memory.
  const Gpu* gpu = nullptr;
  const GpuPlan* gpu_plan = nullptr;
  fid_ep* endpoint = nullptr;  // With FI_MR_ENDPOINT, the region belongs to this one.
};

// Memory that is registered as the domain's mr_mode demands, which may be not at all.
class Region {
 public:
  Region(fid_domain& domain, const fi_info& info, const RegionRequest& request);

  [[nodiscard]] void* descriptor() const { return mr_ ? fi_mr_desc(mr_.get()) : nullptr; }
  [[nodiscard]] std::uint64_t key() const { return mr_ ? fi_mr_key(mr_.get()) : 0; }
  // How the peer names this address of the region.
  [[nodiscard]] std::uint64_t remote_address(std::uint64_t address) const {
    return address - base_;
  }

 private:
  Fid<fid_mr> mr_;
  std::uint64_t base_;
};

[[nodiscard]] inline bool binds_regions_to_endpoints(const fi_info& info) {
  return (info.domain_attr->mr_mode & FI_MR_ENDPOINT) != 0;
}

}  // namespace perftest
