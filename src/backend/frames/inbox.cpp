#include "backend/frames/inbox.h"

#include "util/mapping.h"

namespace perftest {

// A receive's wr_id is its QP above its place.
Inbox::Inbox(const QpSet& lanes, const Plan& plan)
    : lanes_(&lanes),
      plan_(&*plan.raw),
      depth_(plan.queues.receive_depth),
      stride_(plan.memory.recv_buf_bytes / depth_),
      batch_(std::min(depth_ - plan.queues.receive_list + 1, plan.queues.completions_per_poll)),
      lists_(lanes.qps.size(), List{.requests = std::vector<ibv_recv_wr>(plan.queues.receive_list),
                                    .sges = std::vector<ibv_sge>(plan.queues.receive_list)}) {
  for (std::uint64_t lane = 0; lane < lanes.qps.size(); ++lane)
    for (std::uint32_t place = 0; place < depth_; ++place) enlist(lane << 32U | place);
}

std::uint64_t Inbox::address_for(std::uint64_t label) const {
  return lanes_->qps[label >> 32U].recv_buf + (static_cast<std::uint32_t>(label) * stride_);
}

void Inbox::enlist(std::uint64_t label) {
  const QpContext& lane = lanes_->qps[label >> 32U];
  List& list = lists_[label >> 32U];
  const std::size_t index = list.listed++;
  list.sges[index] = {.addr = address_for(label), .length = plan_->room_bytes, .lkey = lane.lkey};
  list.requests[index] = {.wr_id = label, .sg_list = &list.sges[index], .num_sge = 1};
  if (index > 0) list.requests[index - 1].next = &list.requests[index];
  if (list.listed < list.requests.size()) return;
  list.listed = 0;
  ibv_recv_wr* refused = nullptr;
  check_posted(ibv_post_recv(lane.qp, list.requests.data(), &refused));
}

Arrival Inbox::open(const ibv_wc& completion) {
  check_status(completion);
  const std::uint32_t length =
      completion.byte_len - (plan_->scatters_fcs ? std::min(fcs_bytes, completion.byte_len) : 0);
  const ConstBytes frame(pointer_to<std::uint8_t>(address_for(completion.wr_id)),
                         std::min(length, plan_->room_bytes));
  const Arrival arrival{.frame = frame,
                        .size = length + fcs_bytes,
                        .seen = classify(frame, length + fcs_bytes, plan_->expected)};
  if (const FrameClass frame_class = arrival.seen.frame_class; frame_class != FrameClass::ours)
      [[unlikely]] {
    strays_.foreign += frame_class == FrameClass::foreign ? 1 : 0;
    strays_.too_short += frame_class == FrameClass::too_short ? 1 : 0;
    strays_.oversized += frame_class == FrameClass::oversized ? 1 : 0;
  }
  return arrival;
}

}  // namespace perftest
