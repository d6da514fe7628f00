#include "backend/frames/tx_queue.h"

#include <algorithm>

#include "backend/frames/frame_pattern.h"
#include "engine/stream/send_window.h"
#include "util/mapping.h"
#include "util/units.h"

namespace perftest {

Error nothing_leaves(Duration waited) {
  return Error("no frame has left the port for " + show_seconds(waited), {},
               "check the link, and flow control on it");
}

TxQueue::TxQueue(VerbsQueue& queue, const StreamPlan& plan, TickRate rate)
    : queue_(&queue),
      plan_(&*plan.raw),
      framer_(plan_->headers, plan_->size_bytes, plan_->flow_schedule.flows),
      depth_(plan.queues.send_depth),
      poll_batch_(plan.queues.completions_per_poll),
      inline_bytes_(queue.posting().inline_bytes),
      stride_(plan.memory.send_buf_bytes / depth_),
      timeout_(plan.progress_timeouts.back()),
      timeout_ticks_(rate.ticks(timeout_)) {
  const std::uint32_t list = plan.queues.post_list;
  for (const QpContext& context : queue.qp_set().qps) {
    Qp& qp = qps_.emplace_back(Qp{.context = &context,
                                  .wrs = std::vector<ibv_send_wr>(list),
                                  .sges = std::vector(list, ibv_sge{.lkey = context.lkey})});
    for (std::uint32_t index = 0; index < list; ++index)
      qp.wrs[index] = {.sg_list = &qp.sges[index], .num_sge = 1, .opcode = IBV_WR_SEND};
  }
  unflushed_.reserve(qps_.size());
  if (plan.workload.verifies) add_patterns();
  fill_slots();
}

void TxQueue::fill_slots() {
  for (const Qp& qp : qps_)
    for (std::uint32_t slot = 0; slot < depth_; ++slot)
      framer_.fill(
          {pointer_to<std::uint8_t>(qp.context->send_buf + (slot * stride_)), framer_.bytes()});
}

void TxQueue::begin_round(std::uint32_t size_bytes, std::uint32_t signal_every) {
  signal_every_ = signal_every;
  if (size_bytes == framer_.bytes() + fcs_bytes) return;
  framer_.resize(size_bytes);
  fill_slots();
}

void TxQueue::learn_from(ConstBytes frame) {
  if (!plan_->learns_peer_mac) return;
  Mac peer;
  std::copy_n(&frame[sizeof(Mac)], sizeof(Mac), peer.bytes.begin());
  framer_.address_to(peer);
}

bool TxQueue::make_room(std::uint32_t qp) {
  Qp& own = qps_[qp];
  if (own.listed == own.wrs.size()) post(own);
  return own.listed > 0 || depth_ - own.in_use >= own.wrs.size();
}

void TxQueue::add(std::uint32_t qp, std::uint32_t flow, const std::optional<Tag>& tag) {
  const Bytes frame = add_to_list(qp, framer_.bytes());
  if (framer_.uses_patterns() && tag) [[unlikely]] {
    const auto content = std::as_writable_bytes(framer_.after_tag(frame));
    frame_pattern(*tag).fill(content.data(), content.size());
  }
  framer_.write_headers(frame, flow, tag);
}

Bytes TxQueue::add_copy(std::uint32_t qp, ConstBytes frame) {
  const Bytes copy = add_to_list(qp, static_cast<std::uint32_t>(frame.size()));
  std::ranges::copy(frame, copy.begin());
  return copy;
}

Bytes TxQueue::add_to_list(std::uint32_t index, std::uint32_t bytes) {
  Qp& qp = qps_[index];
  ibv_send_wr& wr = qp.wrs[qp.listed];
  ibv_sge& sge = qp.sges[qp.listed];
  sge.addr = qp.context->send_buf + (qp.next_slot * stride_);
  sge.length = bytes;
  wr.next = nullptr;
  wr.send_flags = bytes <= inline_bytes_ ? IBV_SEND_INLINE : 0;
  if (qp.listed++ > 0) qp.wrs[qp.listed - 2].next = &wr;

  if (++qp.next_slot == depth_) qp.next_slot = 0;
  ++qp.in_use;
  if (++qp.unsignalled == signal_every_) signal_last(qp);
  if (!std::exchange(qp.awaits_flush, true)) unflushed_.push_back(&qp);
  qp.listed_at = added_++;
  return {pointer_to<std::uint8_t>(sge.addr), bytes};
}

// The id's value is the number of frames that the completion stands for.
void TxQueue::signal_last(Qp& qp) const {
  ibv_send_wr& wr = qp.wrs[qp.listed - 1];
  wr.send_flags |= IBV_SEND_SIGNALED;
  wr.wr_id =
      send_id(static_cast<std::uint32_t>(&qp - qps_.data()), std::exchange(qp.unsignalled, 0));
}

void TxQueue::post(Qp& qp) {
  ibv_send_wr* bad_wr = nullptr;
  qp.listed = 0;
  check_posted(ibv_post_send(qp.context->qp, qp.wrs.data(), &bad_wr));
}

// The lists are posted in the order of their frames, since one flow may be on several QPs.
void TxQueue::flush() {
  if (unflushed_.size() > 1) std::ranges::sort(unflushed_, {}, &Qp::listed_at);
  for (Qp* qp : unflushed_) {
    qp->awaits_flush = false;
    if (qp->listed == 0) continue;
    if (qp->unsignalled > 0) signal_last(*qp);
    post(*qp);
  }
  unflushed_.clear();
}

bool TxQueue::take_completions() {
  return 0 != queue_->poll_send(poll_batch_, [this](SendDone done) {
    const auto frames = static_cast<std::uint32_t>(done.id >> 32U);
    qps_[static_cast<std::uint32_t>(done.id)].in_use -= frames;
    completed_ += frames;
  });
}

void TxQueue::check_progress(Ticks now) {
  if (is_empty()) return;
  if (!waiting_since_ || waiting_since_->second != completed_)
    waiting_since_.emplace(now, completed_);
  if (now > waiting_since_->first + timeout_ticks_) throw nothing_leaves(timeout_);
}

}  // namespace perftest
