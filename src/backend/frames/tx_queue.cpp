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
      list_(plan.queues.post_list),
      poll_batch_(plan.queues.completions_per_poll),
      inline_bytes_(queue.posting().inline_bytes),
      stride_(plan.memory.send_buf_bytes / depth_),
      timeout_(plan.progress_timeouts.back()),
      timeout_ticks_(rate.ticks(timeout_)) {
  qps_.reserve(queue.qp_set().qps.size());
  for (const QpContext& context : queue.qp_set().qps) {
    Qp& qp = qps_.emplace_back(Qp{.context = &context,
                                  .index = qps(),
                                  .wrs = std::vector<ibv_send_wr>(depth_),
                                  .sges = std::vector<ibv_sge>(depth_)});
    for (std::uint32_t slot = 0; slot < depth_; ++slot) {
      qp.sges[slot] = {.addr = context.send_buf + (slot * stride_), .lkey = context.lkey};
      qp.wrs[slot] = {.next = list_ > 1 ? &qp.wrs[wrapped(slot + 1)] : nullptr,
                      .sg_list = &qp.sges[slot],
                      .num_sge = 1,
                      .opcode = IBV_WR_SEND};
    }
  }
  unflushed_.reserve(qps_.size());
  if (plan_->size_mix) framer_.use_sizes(plan_->size_mix->sizes());
  if (plan.workload.verifies) framer_.use_patterns();
  fill_slots();
}

void TxQueue::set_length(Qp& qp, std::uint32_t slot, std::uint32_t bytes) const {
  qp.sges[slot].length = bytes;
  qp.wrs[slot].send_flags = bytes <= inline_bytes_ ? IBV_SEND_INLINE : 0;
}

void TxQueue::fill_slots() {
  for (Qp& qp : qps_)
    for (std::uint32_t slot = 0; slot < depth_; ++slot) {
      framer_.fill({pointer_to<std::uint8_t>(qp.sges[slot].addr), framer_.bytes()});
      set_length(qp, slot, framer_.bytes());
    }
}

void TxQueue::begin_round(std::uint32_t size_bytes, std::uint32_t signal_every) {
  signal_every_ = signal_every;
  if (plan_->size_mix || size_bytes == framer_.bytes() + fcs_bytes) return;
  framer_.resize(size_bytes);
  fill_slots();
}

void TxQueue::add_patterns() {
  if (!framer_.uses_patterns() && carries_tags()) framer_.use_patterns();
}

// Frames may be in flight, so only the MAC of each slot is changed.
void TxQueue::learn_from(ConstBytes frame) {
  if (!plan_->learns_peer_mac) return;
  Mac peer;
  std::copy_n(&frame[sizeof(Mac)], sizeof(Mac), peer.bytes.begin());
  if (peer == framer_.destination()) return;
  framer_.address_to(peer);
  for (const Qp& qp : qps_)
    for (const ibv_sge& sge : qp.sges)
      std::ranges::copy(peer.bytes, pointer_to<std::uint8_t>(sge.addr));
}

bool TxQueue::make_room(std::uint32_t qp) {
  Qp& own = qps_[qp];
  if (own.listed == list_) post_list(own, list_, false);
  return own.listed > 0 || depth_ - own.in_use >= list_;
}

void TxQueue::add(std::uint32_t qp, std::uint32_t flow, const std::optional<Tag>& tag,
                  std::uint32_t size_bytes) {
  const Bytes frame = take_slot(qps_[qp], size_bytes - fcs_bytes);
  if (framer_.uses_patterns() && tag) [[unlikely]] {
    const auto content = std::as_writable_bytes(framer_.after_tag(frame));
    frame_pattern(*tag).fill(content.data(), content.size());
  }
  framer_.write_headers(frame, flow, tag);
}

Bytes TxQueue::add_copy(std::uint32_t qp, ConstBytes frame) {
  const Bytes copy = take_slot(qps_[qp], static_cast<std::uint32_t>(frame.size()));
  std::ranges::copy(frame, copy.begin());
  return copy;
}

Bytes TxQueue::take_slot(Qp& qp, std::uint32_t bytes) {
  const std::uint32_t slot = qp.next_slot;
  set_length(qp, slot, bytes);
  count_added(qp, 1);
  return {pointer_to<std::uint8_t>(qp.sges[slot].addr), bytes};
}

void TxQueue::count_added(Qp& qp, std::uint32_t frames) {
  qp.next_slot = wrapped(qp.next_slot + frames);
  qp.listed += frames;
  qp.in_use += frames;
  if (!std::exchange(qp.awaits_flush, true)) unflushed_.push_back(&qp);
  qp.listed_at = added_;
  added_ += frames;
}

std::uint32_t TxQueue::add_run(std::uint32_t qp, const RunWriter& writer, std::uint64_t sequence,
                               std::uint64_t most, const FlowSchedule& schedule) {
  Qp& own = qps_[qp];
  // A list is begun only if there is room for all of it.
  const std::uint32_t room = ((depth_ - own.in_use + own.listed) / list_ * list_) - own.listed;
  const auto frames =
      static_cast<std::uint32_t>(std::min<std::uint64_t>({most, room, depth_ - own.next_slot}));
  writer.write({pointer_to<std::uint8_t>(own.sges[own.next_slot].addr), stride_, frames}, sequence,
               schedule);
  count_added(own, frames);
  if (list_ == 1) post_singly(own, own.listed - 1);
  while (own.listed > list_) post_list(own, list_, false);
  return frames;
}

// The id of a signalled frame holds the number of frames that its completion stands for.
void TxQueue::post_list(Qp& qp, std::uint32_t frames, bool signals_last) const {
  const std::uint32_t first = qp.first_listed;
  const auto wr_at = [&](std::uint32_t place) -> ibv_send_wr& {
    return qp.wrs[wrapped(first + place - 1)];
  };
  const auto signal = [&](std::uint32_t place, std::uint32_t count) {
    wr_at(place).send_flags |= IBV_SEND_SIGNALED;
    wr_at(place).wr_id = send_id(qp.index, count);
  };
  const std::uint32_t first_signal = signal_every_ - qp.unsignalled;
  qp.unsignalled += frames;
  for (std::uint32_t place = first_signal; place <= frames; place += signal_every_) {
    signal(place, signal_every_);
    qp.unsignalled -= signal_every_;
  }
  if (signals_last && qp.unsignalled > 0) signal(frames, std::exchange(qp.unsignalled, 0));

  ibv_send_wr& last = wr_at(frames);
  ibv_send_wr* const after_last = std::exchange(last.next, nullptr);
  ibv_send_wr* bad_wr = nullptr;
  const int code = ibv_post_send(qp.context->qp, &qp.wrs[first], &bad_wr);
  last.next = after_last;
  constexpr auto unsignalled = ~static_cast<unsigned>(IBV_SEND_SIGNALED);
  last.send_flags &= unsignalled;
  for (std::uint32_t place = first_signal; place < frames; place += signal_every_)
    wr_at(place).send_flags &= unsignalled;
  qp.first_listed = wrapped(first + frames);
  qp.listed -= frames;
  check_posted(code);
}

void TxQueue::post_singly(Qp& qp, std::uint32_t frames) const {
  ibv_qp* const verbs_qp = qp.context->qp;
  ibv_send_wr* bad_wr = nullptr;
  while (frames != 0) {
    const std::uint32_t plain =
        std::min({frames, signal_every_ - qp.unsignalled - 1, depth_ - qp.first_listed});
    if (plain == 0) {
      post_list(qp, 1, false);
      --frames;
      continue;
    }
    for (ibv_send_wr& wr : std::span(qp.wrs).subspan(qp.first_listed, plain))
      check_posted(ibv_post_send(verbs_qp, &wr, &bad_wr));
    qp.first_listed = wrapped(qp.first_listed + plain);
    qp.listed -= plain;
    qp.unsignalled += plain;
    frames -= plain;
  }
}

// The lists are posted in the order of their frames, since one flow may be on several QPs.
void TxQueue::flush() {
  if (unflushed_.size() > 1) std::ranges::sort(unflushed_, {}, &Qp::listed_at);
  for (Qp* qp : unflushed_) {
    qp->awaits_flush = false;
    if (qp->listed > 0) post_list(*qp, qp->listed, true);
  }
  unflushed_.clear();
}

void TxQueue::send_alone(std::uint32_t flow, const Tag& tag) {
  Framer framer(plan_->headers, plan_->headers.least_tagged_size(), plan_->flow_schedule.flows);
  const Bytes frame = take_slot(qps_.front(), framer.bytes());
  framer.fill(frame);
  framer.write_headers(frame, flow, tag);
  flush();
  for (const Instant deadline = steady_now() + timeout_; !is_empty(); collect())
    if (steady_now() > deadline) throw nothing_leaves(timeout_);
  fill_slots();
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
