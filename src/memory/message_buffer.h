#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "memory/buffer.h"
#include "workload/stream_plan.h"

namespace perftest {

// Makes one of the equal `parts` of the plan's buffer, in host memory or in the user's file.
[[nodiscard]] std::unique_ptr<Buffer> message_buffer(const MemoryPlan& memory, std::uint64_t index,
                                                     std::uint64_t parts, bool is_shareable);

// Gives a part its first contents. It holds so many send buffers, and then their receive buffers.
void fill_message_buffer(Buffer& buffer, std::uint64_t qps, const StreamPlan& plan,
                         std::span<const std::byte> payload);

}  // namespace perftest
