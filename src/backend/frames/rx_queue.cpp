#include "backend/frames/rx_queue.h"

#include <algorithm>

#include "backend/frames/frame_pattern.h"
#include "util/mapping.h"

namespace perftest {

RxQueue::RxQueue(VerbsQueue& queue, const StreamPlan& plan)
    : queue_(&queue),
      pool_(queue),
      filter_(plan.raw->expected),
      room_bytes_(plan.raw->room_bytes),
      scatters_fcs_(plan.raw->scatters_fcs),
      needs_patterns_(plan.workload.verifies),
      polled_(std::min(plan.queues.receive_depth - plan.queues.receive_list + 1,
                       plan.queues.completions_per_poll)) {
  const std::uint32_t depth = plan.queues.receive_depth;
  pool_.prime({.depth = depth,
               .list = plan.queues.receive_list,
               .bytes = room_bytes_,
               .messages = no_limit,
               .is_exclusive = true},
              {.step = plan.memory.recv_buf_bytes / depth, .places = depth}, 0);
}

Arrival RxQueue::open(const RecvDone& done) {
  const std::uint32_t length = done.bytes - (scatters_fcs_ ? std::min(fcs_bytes, done.bytes) : 0);
  const ConstBytes frame(pointer_to<std::uint8_t>(pool_.address_of(done.id)),
                         std::min(length, room_bytes_));
  Arrival arrival{.frame = frame,
                  .size = length + fcs_bytes,
                  .seen = classify(frame, length + fcs_bytes, filter_)};
  if (needs_patterns_ || arrival.seen.pattern_at != 0) [[unlikely]]
    verify(arrival);
  if (const FrameClass kind = arrival.seen.frame_class; kind != FrameClass::ours) [[unlikely]] {
    strays_.foreign += kind == FrameClass::foreign ? 1 : 0;
    strays_.too_short += kind == FrameClass::too_short ? 1 : 0;
    strays_.oversized += kind == FrameClass::oversized ? 1 : 0;
  }
  return arrival;
}

// A frame that says it has a pattern is checked even without --verify here, because its sender
// relies on that.
void RxQueue::verify(Arrival& arrival) {
  ClassifiedFrame& seen = arrival.seen;
  if (seen.frame_class != FrameClass::ours) return;
  if (seen.pattern_at != 0) {
    has_seen_patterns_ = true;
    const auto content = std::as_bytes(arrival.frame.subspan(seen.pattern_at));
    check_content({.channel = seen.flow, .sequence = seen.tag->sequence, .is_frame = true},
                  frame_pattern(*seen.tag), content.data(), content.size());
    return;
  }
  // One such frame may be a stranger's. A few, before any other, come from the peer.
  constexpr std::uint32_t enough = 5;
  if (!has_seen_patterns_ && ++without_pattern_ == enough)
    throw Error("--verify cannot check the peer's frames", "they carry no pattern",
                "run perftest-ng on both sides, and give --verify to the client");
  seen = {.frame_class = FrameClass::foreign};
}

}  // namespace perftest
