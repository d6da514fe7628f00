#include "backend/frames/outbox.h"

#include <algorithm>
#include <span>

#include "loops/faults.h"
#include "util/mapping.h"

namespace perftest {

Error nothing_leaves(Duration waited) {
  return Error("no frame has left the port for " + show_seconds(waited), {},
               "check the link, and flow control on it");
}

Outbox::Outbox(const QpSet& lanes, const Plan& plan, TickRate rate)
    : lanes_(&lanes),
      framer_(plan.raw->headers, plan.raw->size_bytes, plan.raw->flow_schedule.flows),
      learns_peer_(plan.raw->learns_peer_mac),
      depth_(plan.queues.send_depth),
      moderation_(plan.queues.cq_moderation.front()),
      stride_(plan.memory.send_buf_bytes / depth_),
      patience_(plan.control.progress_timeouts.front()),
      timeout_ticks_(rate.ticks(patience_)),
      completions_(plan.queues.completions_per_poll) {
  const std::uint32_t list = plan.queues.post_list;
  for (const QpContext& lane : lanes.qps) {
    Queue& queue =
        queues_.emplace_back(Queue{.lane = &lane,
                                   .requests = std::vector<ibv_send_wr>(list),
                                   .sges = std::vector(list, ibv_sge{.lkey = lane.lkey})});
    for (std::uint32_t index = 0; index < list; ++index)
      queue.requests[index] = {.sg_list = &queue.sges[index], .num_sge = 1, .opcode = IBV_WR_SEND};
    for (std::uint32_t place = 0; place < depth_; ++place)
      framer_.fill({pointer_to<std::uint8_t>(lane.send_buf + (place * stride_)), framer_.bytes()});
  }
  unflushed_.reserve(queues_.size());
}

void Outbox::learn_from(ConstBytes frame) {
  if (!learns_peer_) return;
  Mac peer;
  std::copy_n(&frame[sizeof(Mac)], sizeof(Mac), peer.bytes.begin());
  framer_.address_to(peer);
}

bool Outbox::make_room(std::uint32_t lane) {
  Queue& queue = queues_[lane];
  if (queue.listed == queue.requests.size()) post(queue);
  return queue.listed > 0 || depth_ - queue.in_use >= queue.requests.size();
}

void Outbox::add(std::uint32_t lane, std::uint32_t flow, const std::optional<Tag>& tag) {
  framer_.write_headers(enlist(lane, framer_.bytes()), flow, tag);
}

Bytes Outbox::add_copy(std::uint32_t lane, ConstBytes frame) {
  const Bytes copy = enlist(lane, static_cast<std::uint32_t>(frame.size()));
  std::ranges::copy(frame, copy.begin());
  return copy;
}

Bytes Outbox::enlist(std::uint32_t lane, std::uint32_t bytes) {
  Queue& queue = queues_[lane];
  ibv_send_wr& request = queue.requests[queue.listed];
  ibv_sge& sge = queue.sges[queue.listed];
  sge.addr = queue.lane->send_buf + (queue.next_place * stride_);
  sge.length = bytes;
  request.next = nullptr;
  request.send_flags = bytes <= lanes_->caps.inline_bytes ? IBV_SEND_INLINE : 0;
  if (queue.listed++ > 0) queue.requests[queue.listed - 2].next = &request;

  if (++queue.next_place == depth_) queue.next_place = 0;
  ++queue.in_use;
  if (++queue.unsignalled == moderation_) signal_last(queue);
  if (!std::exchange(queue.awaits_flush, true)) unflushed_.push_back(&queue);
  queue.listed_at = added_++;
  return {pointer_to<std::uint8_t>(sge.addr), bytes};
}

// A completion's wr_id is the number of frames that it stands for, above its QP.
void Outbox::signal_last(Queue& queue) const {
  ibv_send_wr& request = queue.requests[queue.listed - 1];
  request.send_flags |= IBV_SEND_SIGNALED;
  request.wr_id = std::uint64_t{std::exchange(queue.unsignalled, 0)} << 32U |
                  static_cast<std::uint64_t>(&queue - queues_.data());
}

void Outbox::post(Queue& queue) {
  ibv_send_wr* refused = nullptr;
  queue.listed = 0;
  check_posted(ibv_post_send(queue.lane->qp, queue.requests.data(), &refused));
}

void Outbox::flush() {
  // In the order of their frames, since one flow may be on several QPs.
  if (unflushed_.size() > 1) std::ranges::sort(unflushed_, {}, &Queue::listed_at);
  for (Queue* queue : unflushed_) {
    queue->awaits_flush = false;
    if (queue->listed == 0) continue;
    if (queue->unsignalled > 0) signal_last(*queue);
    post(*queue);
  }
  unflushed_.clear();
}

bool Outbox::take_completions() {
  const std::span<const ibv_wc> done = poll(lanes_->send_cq, completions_);
  for (const ibv_wc& completion : done) {
    if (completion.status != IBV_WC_SUCCESS) [[unlikely]] {
      if (const auto counters = lanes_->device->raw()->counters())
        throw system_failure("cannot send on " + lanes_->device->identity().name,
                             counters->send_error);
      fail_completion(completion);
    }
    const auto frames = static_cast<std::uint32_t>(completion.wr_id >> 32U);
    queues_[static_cast<std::uint32_t>(completion.wr_id)].in_use -= frames;
    completed_ += frames;
  }
  return !done.empty();
}

void Outbox::check_progress(Ticks now) {
  if (is_empty()) return;
  if (!waiting_since_ || waiting_since_->second != completed_)
    waiting_since_.emplace(now, completed_);
  if (now > waiting_since_->first + timeout_ticks_) throw nothing_leaves(patience_);
}

}  // namespace perftest
