#pragma once

#include "memory/gpu/runtime.h"

namespace perftest {

struct GpuMr {
  Handle<ibv_mr> mr;
  Registration way = Registration::copied;
};

// Throws, with what was tried and what each way lacks. It never takes host memory in its place.
[[nodiscard]] GpuMr register_gpu_buffer(Device& device, ibv_pd* pd, const GpuRuntime& runtime,
                                        const GpuBuffer& buffer, const GpuPlan& plan,
                                        unsigned access);

}  // namespace perftest
