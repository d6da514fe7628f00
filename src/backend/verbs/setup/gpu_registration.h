#pragma once

#include "memory/gpu/runtime.h"

namespace perftest {

struct GpuMr {
  Handle<ibv_mr> mr;
  Registration way = Registration::copied;
};

// Registers a GPU buffer, or throws with why each method failed. It never falls back to host
// memory.
[[nodiscard]] GpuMr register_gpu_buffer(Device& device, ibv_pd* pd, const GpuRuntime& runtime,
                                        const GpuBuffer& buffer, const GpuPlan& plan,
                                        unsigned access);

}  // namespace perftest
