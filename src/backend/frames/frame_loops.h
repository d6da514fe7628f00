#pragma once

#include <memory>

#include "backend/frames/frame_port.h"
#include "engine/latency/request_loop.h"
#include "engine/loop_source.h"

namespace perftest {

// The loops of the raw Ethernet tools, on these QPs. The QPs and the plan must outlive them.
[[nodiscard]] std::unique_ptr<LoopSource> frame_loops(const QpSet& qp_set, const StreamPlan& plan,
                                                      TickRate rate);

[[nodiscard]] std::unique_ptr<Loop> frame_stream(FramePort& port, const LoopContext& context,
                                                 const StreamConfig& config);
[[nodiscard]] std::unique_ptr<RequestPayload> frame_requests(FramePort& port,
                                                             const LoopContext& context,
                                                             const StreamConfig& config);
[[nodiscard]] std::unique_ptr<Loop> rule_creation(FramePort& port, const LoopContext& context,
                                                  const StreamConfig& config);

}  // namespace perftest
