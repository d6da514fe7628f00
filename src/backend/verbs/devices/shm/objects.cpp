#include "backend/verbs/devices/shm/objects.h"

#include <fcntl.h>

#include "backend/verbs/devices/shm/queue_pair.h"

namespace perftest::shm {
namespace {

std::uint64_t checked_bytes(std::uint32_t entries) {
  if (entries == 0 || entries > max_completions) refuse(EINVAL);
  return CompletionRing::bytes_for(entries);
}

std::uint64_t checked_bytes(ReceiveRing::Shape shape) {
  if (shape.depth > max_depth || shape.sges > max_sge) refuse(EINVAL);
  return ReceiveRing::bytes_for(shape);
}

}  // namespace

Context::Context() : ibv_context{.cmd_fd = -1, .async_fd = -1, .num_comp_vectors = 1} {
  ops.poll_cq = [](ibv_cq* cq, int most, ibv_wc* completions) {
    return static_cast<CompletionQueue*>(cq)->poll(most, completions);
  };
  ops.req_notify_cq = [](ibv_cq* cq, int solicited_only) {
    if (solicited_only != 0) return EOPNOTSUPP;
    static_cast<CompletionQueue*>(cq)->ring()->arm();
    return 0;
  };
  ops.post_send = [](ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad_wr) {
    return QueuePair::of(qp).post_send(wr, bad_wr);
  };
  ops.post_recv = [](ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
    return QueuePair::of(qp).post_receive(wr, bad_wr);
  };
  ops.post_srq_recv = [](ibv_srq* srq, ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
    return static_cast<ReceiveQueue*>(srq)->post(wr, bad_wr);
  };
}

CompletionQueue::CompletionQueue(Context& owner, std::uint32_t entries, EventChannel* events,
                                 std::uint32_t cookie)
    : ibv_cq{
          .context = &owner, .channel = events, .handle = cookie, .cqe = static_cast<int>(entries)},
      owner_(&owner),
      lease_(owner.segment, checked_bytes(entries)) {
  const int pipe = events == nullptr ? -1 : events->pipe.write_end.get();
  Mapping memory = lease_.map();
  CompletionRing::format(memory, entries, {.pipe = pipe, .cookie = cookie});
  ring_ = std::make_shared<CompletionRing>(std::move(memory));
  if (events != nullptr)
    ring_->send_events_to(Descriptor::checked(fcntl(pipe, F_DUPFD_CLOEXEC, 0), "copy a pipe"));
}

int CompletionQueue::poll(int most, ibv_wc* completions) {
  CompletionRing& ring = *ring_;
  int count = 0;
  while (count < most) {
    const Completion* next = ring.front();
    if (next == nullptr) break;
    const std::uint32_t slot = slot_of(next->qp_number);
    QueuePair* qp = slot < owner_->qps.size() ? owner_->qps[slot] : nullptr;
    // Completions of a destroyed QP are dropped.
    if (qp != nullptr && qp->qp_base.qp_num == next->qp_number) [[likely]] {
      qp->retire(*next);
      ibv_wc& completion = completions[count++];
      completion = {.wr_id = next->wr_id,
                    .status = next->status,
                    .opcode = next->opcode,
                    .byte_len = next->bytes,
                    .qp_num = next->qp_number,
                    .src_qp = next->source_qp,
                    .wc_flags = next->flags};
      completion.imm_data = next->immediate;
    }
    ring.pop();
  }
  if (count > 0) return count;
  if (ring.overflowed()) [[unlikely]]
    return -EOVERFLOW;
  owner_->engine.retry_stalled();
  return 0;
}

ReceiveQueue::ReceiveQueue(Context& owner, ReceiveRing::Shape shape)
    : ibv_srq{.context = &owner}, lease_(owner.segment, checked_bytes(shape)) {
  Mapping memory = lease_.map();
  ReceiveRing::format(memory, shape);
  ring_ = std::make_shared<ReceiveRing>(std::move(memory));
}

int ReceiveQueue::post(ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  const ReceiveRing::Shape shape = ring_->shape();
  for (; wr != nullptr; wr = wr->next) {
    const bool too_many_sges = static_cast<std::uint32_t>(wr->num_sge) > shape.sges;
    if (too_many_sges || posted_ - retired_ >= shape.depth) [[unlikely]] {
      *bad_wr = wr;
      return too_many_sges ? EINVAL : ENOMEM;
    }
    ring_->put(posted_++, *wr);
  }
  return 0;
}

void ReceiveQueue::discard_posted() {
  for (Receive receive{}; ring_->take(receive);) retire();
}

}  // namespace perftest::shm
