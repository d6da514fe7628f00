#include "backend/frames/rx_queue.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <utility>

#include "backend/frames/frame_pattern.h"

namespace perftest {

RxQueue::RxQueue(VerbsQueue& queue, const StreamPlan& plan)
    : queue_(&queue),
      filter_(plan.raw->expected),
      room_bytes_(plan.raw->room_bytes),
      batch_(std::min(plan.queues.receive_depth - plan.queues.receive_list + 1,
                      plan.queues.completions_per_poll)),
      list_(plan.queues.receive_list),
      scatters_fcs_(plan.raw->scatters_fcs),
      needs_patterns_(plan.workload.verifies),
      checks_steering_(plan.raw->has_rule_for_each_flow()),
      slots_(queue.qp_set().qps.size() * plan.queues.receive_depth),
      lists_(queue.qp_set().qps.size()),
      qp_of_flow_(filter_.flows) {
  const std::uint32_t depth = plan.queues.receive_depth;
  const std::uint64_t stride = plan.memory.recv_buf_bytes / depth;
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    const QpContext& context = queue.qp_set().qps[index / depth];
    RxSlot& slot = slots_[index];
    slot = {.wr = {.wr_id = address_of(&slot), .sg_list = &slot.sge, .num_sge = 1},
            .sge = {.addr = context.recv_buf + (index % depth * stride),
                    .length = room_bytes_,
                    .lkey = context.lkey},
            .qp = context.qp,
            .qp_index = static_cast<std::uint32_t>(index / depth)};
    replace(slot);
  }
}

void RxQueue::replace_all(std::span<const ibv_wc> completions) {
  if (list_ > 1) {
    for (const ibv_wc& completion : completions) add_to_list(RxSlot::with_id(completion.wr_id));
    return;
  }
  for (const ibv_wc& completion : completions) post(RxSlot::with_id(completion.wr_id));
}

void RxQueue::add_to_list(RxSlot& slot) {
  List& list = lists_[slot.qp_index];
  slot.wr.next = nullptr;
  if (list.length++ == 0)
    list.first = &slot;
  else
    list.last->wr.next = &slot.wr;
  list.last = &slot;
  if (list.length == list_) post(*std::exchange(list, {}).first);
}

void RxQueue::note_place(const Arrival& arrival) {
  const std::uint32_t flow = arrival.seen.flow;
  if (checks_steering_ && lists_.size() > 1 && arrival.qp_index != flow % lists_.size())
    fail_steering(arrival);
  qp_of_flow_[flow] = arrival.qp_index;
  if (!cpu_) [[unlikely]]
    cpu_ = static_cast<std::uint32_t>(sched_getcpu());
}

void RxQueue::fail_steering(const Arrival& arrival) const {
  const std::vector<QpContext>& qps = queue_->qp_set().qps;
  const ConstBytes ports = arrival.frame.subspan(arrival.seen.transport_at);
  throw Error(
      fmt::format("a frame from port {} to {} reached the wrong queue pair", read16(ports, 0),
                  read16(ports, 2)),
      fmt::format("it came on QP {:#x}, and its steering rule names {}",
                  qps[arrival.qp_index].qp->qp_num,
                  arrival.seen.is_of_other_thread
                      ? "another thread's"
                      : fmt::format("QP {:#x}", qps[arrival.seen.flow % qps.size()].qp->qp_num)),
      "check the adapter's firmware, and any other rules on its port");
}

Arrival RxQueue::peek(const RecvDone& done) const {
  const RxSlot& slot = RxSlot::with_id(done.id);
  const std::uint32_t length = done.bytes - (scatters_fcs_ ? std::min(fcs_bytes, done.bytes) : 0);
  const ConstBytes frame(slot.frame(), std::min(length, room_bytes_));
  return {.frame = frame,
          .size = length + fcs_bytes,
          .qp_index = slot.qp_index,
          .seen = classify(frame, length + fcs_bytes, filter_)};
}

Arrival RxQueue::open(const RecvDone& done) {
  Arrival arrival = peek(done);
  if (needs_patterns_ || arrival.seen.pattern_at != 0) [[unlikely]]
    verify(arrival);
  if (const FrameClass kind = arrival.seen.frame_class; kind == FrameClass::ours) [[likely]] {
    note_place(arrival);
  } else {
    if (arrival.seen.is_of_other_thread && checks_steering_) fail_steering(arrival);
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
