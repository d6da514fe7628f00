#pragma once

#include <cstdint>
#include <vector>

#include "backend/frames/frame_port.h"

namespace perftest {

// Flows whose samples make them look slow, the slowest first, and the flow that they are held
// against.
struct SlowSuspects {
  std::uint32_t reference = 0;
  std::vector<std::uint32_t> flows;
};

// Pings each suspect in turn with the reference flow, and gives those that are slow again. The
// probes are no part of the run. Nothing else may be in flight, and the peer must echo tags.
[[nodiscard]] std::vector<std::uint32_t> confirm_slow_flows(FramePort& port,
                                                            const LoopContext& context,
                                                            const SlowSuspects& suspects);

}  // namespace perftest
