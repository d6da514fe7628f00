#include "backend/verbs/data_path/verbs_send_queue.h"

#include <algorithm>

#include "backend/verbs/data_path/failures.h"
#include "util/mapping.h"

namespace perftest {
namespace {

ibv_wr_opcode opcode_of(const MessageShape& shape) {
  switch (shape.operation) {
    case Operation::write:
      return shape.has_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    case Operation::read:
      return IBV_WR_RDMA_READ;
    case Operation::fetch_add:
      return IBV_WR_ATOMIC_FETCH_AND_ADD;
    case Operation::compare_swap:
      return IBV_WR_ATOMIC_CMP_AND_SWP;
    case Operation::send:
      break;
  }
  return shape.has_immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
}

}  // namespace

ibv_send_wr work_request_for(const QpContext& qp, const MessageShape& shape) {
  ibv_send_wr wr{.num_sge = 1, .opcode = opcode_of(shape)};
  if (qp.qp->qp_type == IBV_QPT_XRC_SEND) wr.qp_type.xrc.remote_srqn = qp.remote_qpn;
  if (is_atomic(shape.operation))
    wr.wr.atomic = {.compare_add = shape.operation == Operation::fetch_add ? 1U : 0U,
                    .rkey = qp.rkey};
  else if (shape.operation != Operation::send)
    wr.wr.rdma = {.rkey = qp.rkey};
  else if (qp.ah != nullptr)
    wr.wr.ud = {.ah = qp.ah, .remote_qpn = qp.remote_qpn, .remote_qkey = qp.qkey};
  return wr;
}

VerbsSendQueue::VerbsSendQueue(const QpContext& qp, const MessageShape& shape,
                               const PostingRules& rules)
    : qp_(&qp),
      shape_(shape),
      rules_(rules),
      wrs_(shape.longest_list, work_request_for(qp, shape)),
      sges_(std::size_t{shape.longest_list} * rules.num_sge),
      inline_parts_(rules.num_sge) {}

VerbsSendQueue& VerbsSendQueue::start() {
  listed_ = 0;
  if (rules_.api == Posting::qp_ex) ibv_wr_start(qp_->qp_ex);
  return *this;
}

// No entry is empty, because some adapters read a length of 0 as 2 GiB.
std::span<ibv_sge> VerbsSendQueue::split(const SendOp& op) {
  const std::uint32_t count = std::clamp(op.bytes, 1U, rules_.num_sge);
  const std::span<ibv_sge> sges = std::span(sges_).subspan(listed_ * rules_.num_sge, count);
  std::uint32_t start = 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    const auto end =
        index + 1 == count ? op.bytes : static_cast<std::uint32_t>((index + 1) * op.bytes / count);
    sges[index] = {.addr = op.local + start, .length = end - start, .lkey = qp_->send_lkey};
    start = end;
  }
  return sges;
}

bool VerbsSendQueue::post(const SendOp& op) {
  const std::span<ibv_sge> sges = split(op);
  const unsigned flags = (is_signalled_ ? unsigned{IBV_SEND_SIGNALED} : 0U) |
                         (op.bytes <= rules_.inline_bytes ? unsigned{IBV_SEND_INLINE} : 0U);
  ibv_send_wr& wr = wrs_[listed_++];
  if (rules_.api == Posting::qp_ex) {
    build(op, sges, flags);
    return true;
  }
  if (listed_ > 1) wrs_[listed_ - 2].next = &wr;
  wr.wr_id = id_;
  wr.next = nullptr;
  wr.sg_list = sges.data();
  wr.num_sge = static_cast<int>(sges.size());
  wr.send_flags = flags;
  wr.imm_data = htobe32(op.immediate);
  if (is_atomic(shape_.operation))
    wr.wr.atomic = {
        .remote_addr = op.remote, .compare_add = op.operand, .swap = op.swap, .rkey = qp_->rkey};
  else if (shape_.operation != Operation::send)
    wr.wr.rdma.remote_addr = op.remote;
  return true;
}

void VerbsSendQueue::build(const SendOp& op, std::span<const ibv_sge> sges, unsigned flags) {
  ibv_qp_ex* const qp = qp_->qp_ex;
  qp->wr_id = id_;
  qp->wr_flags = flags;
  begin_work_request(qp, shape_.operation, shape_.has_immediate, qp_->rkey, op);
  if (rules_.is_datagram) ibv_wr_set_ud_addr(qp, qp_->ah, qp_->remote_qpn, qp_->qkey);
  if (rules_.names_destination) qp_->address(*qp_);
  set_data(sges, (flags & IBV_SEND_INLINE) != 0);
}

void VerbsSendQueue::set_data(std::span<const ibv_sge> sges, bool is_inline) {
  ibv_qp_ex* const qp = qp_->qp_ex;
  if (sges.size() == 1) {
    is_inline ? ibv_wr_set_inline_data(qp, pointer_to(sges[0].addr), sges[0].length)
              : ibv_wr_set_sge(qp, sges[0].lkey, sges[0].addr, sges[0].length);
  } else if (is_inline) {
    std::ranges::transform(sges, inline_parts_.begin(), [](const ibv_sge& sge) {
      return ibv_data_buf{pointer_to(sge.addr), sge.length};
    });
    ibv_wr_set_inline_data_list(qp, sges.size(), inline_parts_.data());
  } else {
    ibv_wr_set_sge_list(qp, sges.size(), sges.data());
  }
}

void VerbsSendQueue::commit() {
  if (rules_.api == Posting::post_send) {
    post_list();
  } else if (const int code = ibv_wr_complete(qp_->qp_ex); code != 0) {
    fail_send(code, qp_->qp, wrs_.front().opcode);
  }
}

bool VerbsSendQueue::repost() {
  if (rules_.api != Posting::post_send || listed_ == 0) return false;
  post_list();
  return true;
}

void VerbsSendQueue::post_list() {
  ibv_send_wr* bad_wr = nullptr;
  if (const int code = ibv_post_send(qp_->qp, wrs_.data(), &bad_wr); code != 0) [[unlikely]]
    fail_send(code, qp_->qp, wrs_.front().opcode);
}

}  // namespace perftest
