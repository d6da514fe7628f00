#pragma once

#include "memory/gpu/runtime.h"

namespace perftest {

struct GpuRegion {
  Handle<ibv_mr> region;
  Registration way = Registration::copied;
};

// Throws, with what was tried and what each way lacks. It never takes host memory in its place.
[[nodiscard]] GpuRegion register_gpu_buffer(Device& device, ibv_pd* domain,
                                            const GpuRuntime& runtime, const GpuBuffer& buffer,
                                            const GpuPlan& plan, unsigned access);

}  // namespace perftest
