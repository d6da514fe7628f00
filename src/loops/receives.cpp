#include "loops/receives.h"

#include <span>

namespace perftest {

Receives::Receives(const QpSet& lanes, const Plan& plan)
    : list_(plan.queues.receive_list > 1 ? plan.queues.receive_list : 0),
      shared_(lanes.srq),
      header_bytes_(plan.workload.transport == Transport::ud ? grh_bytes : 0),
      payload_offset_(
          static_cast<std::uint32_t>(round_up(header_bytes_, plan.memory.cache_line_bytes))),
      room_bytes_(plan.queues.receive_bytes),
      length_(plan),
      may_be_late_(plan.workload.all_sizes && !plan.workload.reliable()),
      // Only an upstream perftest, which may not compare sizes with us, can send too much.
      may_be_longer_(plan.role.peer != PeerKind::perftest || plan.workload.all_sizes),
      // qedr posts immediate data on iWARP without asking whether the adapter carries it.
      needs_immediate_(plan.workload.immediate && plan.path.connects_through_cm) {
  const Queues& queues = plan.queues;
  const auto sharers = static_cast<std::uint32_t>(shared_ != nullptr ? lanes.qps.size() : 1);
  for (const QpContext& lane : lanes.qps) {
    const bool takes_remainder = inlets_.size() < queues.receive_depth % sharers;
    inlets_.push_back({.qp = lane.qp,
                       .key = lane.lkey,
                       .recv_buf = lane.recv_buf + payload_offset_ - header_bytes_,
                       .depth = (queues.receive_depth / sharers) + (takes_remainder ? 1 : 0)});
  }
}

void Receives::prime(std::uint32_t size, AddressPattern layout, std::uint64_t each) {
  size_ = size;
  layout_ = layout;
  accepted_byte_len_ = UINT32_MAX;
  for (Inlet& inlet : inlets_) {
    inlet.offset = 0;
    inlet.to_post = each - std::min<std::uint64_t>(each, inlet.posted);
    if (!list_.empty()) post_lists(inlet);
    for (; list_.empty() && inlet.posted < inlet.depth && inlet.to_post > 0; ++inlet.posted)
      post(inlet);
  }
  second_half_at_start_ = 0;
  second_half_at_start_ = second_half();
}

bool Receives::examine(const ibv_wc& arrival) {
  if (needs_immediate_ && (arrival.wc_flags & IBV_WC_WITH_IMM) == 0) fail_without_immediate();
  const std::uint32_t bytes = length_.of(arrival, size_);
  if (bytes < size_ && may_be_late_) return false;
  if (bytes < size_ || (bytes > size_ && !may_be_longer_)) fail_message_size(bytes, size_);
  accepted_byte_len_ = arrival.byte_len;
  return true;
}

void Receives::replace_in_lists(Inlet& inlet) {
  --inlet.posted;
  post_lists(inlet);
}

void Receives::post_lists(Inlet& inlet) {
  for (;;) {
    const auto count = static_cast<std::uint32_t>(std::min(list_.size(), inlet.to_post));
    if (count == 0 || inlet.posted + count > inlet.depth) return;
    for (std::uint32_t index = 0; index < count; ++index) {
      prepare(inlet, list_[index]);
      if (index > 0) list_[index - 1].request.next = &list_[index].request;
    }
    submit(inlet, list_.front());
    inlet.posted += count;
  }
}

// Each arrival lowers what is posted or still to be posted by one.
std::uint64_t Receives::second_half() const {
  std::uint64_t arrived = 0;
  for (const Inlet& inlet : std::span(inlets_).subspan(inlets_.size() / 2))
    arrived -= inlet.to_post + inlet.posted;
  return arrived - second_half_at_start_;
}

}  // namespace perftest
