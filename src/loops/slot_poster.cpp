#include "loops/slot_poster.h"

#include <endian.h>

#include <array>
#include <utility>

#include "loops/faults.h"
#include "util/mapping.h"

namespace perftest {

SlotPoster::SlotPoster(const QpContext& lane, const Message& message, std::uint32_t longest_list)
    : lane_(lane),
      message_(message),
      requests_(longest_list),
      sges_(std::size_t{longest_list} * message.num_sge) {}

void SlotPoster::add(const Transfer& transfer) {
  ibv_sge* const sges = &sges_[added_ * message_.num_sge];
  const auto start_of = [&](std::uint64_t sge) {
    return static_cast<std::uint32_t>(sge * transfer.bytes / message_.num_sge);
  };
  for (std::uint32_t sge = 0; sge < message_.num_sge; ++sge)
    sges[sge] = {.addr = transfer.local + start_of(sge),
                 .length = start_of(sge + 1) - start_of(sge),
                 .lkey = lane_.send_lkey};

  ibv_send_wr& request = requests_[added_];
  request = {.wr_id = transfer.label,
             .sg_list = sges,
             .num_sge = static_cast<int>(message_.num_sge),
             .send_flags = (transfer.signalled ? unsigned{IBV_SEND_SIGNALED} : 0U) |
                           (message_.is_inline ? unsigned{IBV_SEND_INLINE} : 0U)};
  if (message_.posting == Posting::qp_ex) {
    if (added_ == 0) ibv_wr_start(lane_.qp_ex);
    lane_.qp_ex->wr_id = request.wr_id;
    lane_.qp_ex->wr_flags = request.send_flags;
    build(transfer, sges);
  } else {
    describe(transfer, request);
    if (added_ > 0) requests_[added_ - 1].next = &request;
  }
  ++added_;
}

void SlotPoster::commit() {
  if (std::exchange(added_, 0) == 0) return;
  ibv_send_wr* refused = nullptr;
  const int code = message_.posting == Posting::qp_ex
                       ? ibv_wr_complete(lane_.qp_ex)
                       : ibv_post_send(lane_.qp, requests_.data(), &refused);
  if (code != 0) [[unlikely]]
    fail_send(code, lane_.qp, opcode_of(message_.operation, message_.immediate));
}

void SlotPoster::build(const Transfer& transfer, const ibv_sge* sges) const {
  ibv_qp_ex* const qp = lane_.qp_ex;
  const std::uint32_t key = lane_.rkey;
  const std::uint32_t immediate = htobe32(transfer.immediate);
  switch (message_.operation) {
    case Operation::send:
      message_.immediate ? ibv_wr_send_imm(qp, immediate) : ibv_wr_send(qp);
      break;
    case Operation::write:
      message_.immediate ? ibv_wr_rdma_write_imm(qp, key, transfer.remote, immediate)
                         : ibv_wr_rdma_write(qp, key, transfer.remote);
      break;
    case Operation::read:
      ibv_wr_rdma_read(qp, key, transfer.remote);
      break;
    case Operation::fetch_add:
      ibv_wr_atomic_fetch_add(qp, key, transfer.remote, transfer.operand);
      break;
    case Operation::compare_swap:
      ibv_wr_atomic_cmp_swp(qp, key, transfer.remote, transfer.operand, transfer.swap);
      break;
  }
  if (message_.datagram) ibv_wr_set_ud_addr(qp, lane_.ah, lane_.remote_qpn, lane_.qkey);
  if (message_.names_destination) lane_.address(lane_);
  if (message_.is_inline)
    ibv_wr_set_inline_data(qp, pointer_to(transfer.local), transfer.bytes);
  else if (message_.num_sge == 1)
    ibv_wr_set_sge(qp, sges->lkey, sges->addr, sges->length);
  else
    ibv_wr_set_sge_list(qp, message_.num_sge, sges);
}

void SlotPoster::describe(const Transfer& transfer, ibv_send_wr& request) const {
  const Operation operation = message_.operation;
  request.opcode = opcode_of(operation, message_.immediate);
  request.imm_data = htobe32(transfer.immediate);
  if (lane_.qp->qp_type == IBV_QPT_XRC_SEND) request.qp_type.xrc.remote_srqn = lane_.remote_qpn;
  if (operation == Operation::write || operation == Operation::read)
    request.wr.rdma = {.remote_addr = transfer.remote, .rkey = lane_.rkey};
  else if (operation != Operation::send)
    request.wr.atomic = {.remote_addr = transfer.remote,
                         .compare_add = transfer.operand,
                         .swap = transfer.swap,
                         .rkey = lane_.rkey};
  else if (lane_.ah != nullptr)
    request.wr.ud = {.ah = lane_.ah, .remote_qpn = lane_.remote_qpn, .remote_qkey = lane_.qkey};
}

}  // namespace perftest
