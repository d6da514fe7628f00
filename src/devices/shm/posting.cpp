// The part of QueuePair that turns ibv_post_send and the ibv_wr_* calls into work requests.

#include <limits>

#include "devices/shm/queue_pair.h"

namespace perftest::shm {
namespace {

ibv_sge piece_of(const void* data, std::size_t bytes) {
  constexpr std::size_t longest = std::numeric_limits<std::uint32_t>::max();
  return {.addr = address_of(data), .length = static_cast<std::uint32_t>(std::min(bytes, longest))};
}

}  // namespace

[[gnu::always_inline]] inline WorkRequest& QueuePair::open(std::uint64_t id, ibv_wr_opcode opcode,
                                                           unsigned flags, std::uint64_t allowed) {
  current_ = &scrap_;
  if (problem_ != 0) return scrap_;
  const ibv_qp_state state = self_.record->state.load(std::memory_order_relaxed);
  if ((state != IBV_QPS_RTS && state != IBV_QPS_ERR) || opcode > IBV_WR_ATOMIC_FETCH_AND_ADD ||
      ((allowed >> opcode) & 1U) == 0) [[unlikely]] {
    problem_ = EINVAL;
    return scrap_;
  }
  WorkRequest* request = sends_.open();
  if (request == nullptr) [[unlikely]] {
    problem_ = ENOMEM;
    return scrap_;
  }
  request->wr_id = id;
  request->opcode = opcode;
  request->signalled = signals_all_ || (flags & IBV_SEND_SIGNALED) != 0;
  request->bytes = 0;
  request->pieces = {};
  request->peer = peer_;
  request->peer_qp = self_.record->peer_number;
  current_ = request;
  return *request;
}

[[gnu::always_inline]] inline void QueuePair::attach(std::span<const ibv_sge> pieces,
                                                     bool is_inline) {
  if (current_ == &scrap_) return;
  const bool fetches = current_->opcode >= IBV_WR_RDMA_READ;
  const bool fits = is_inline ? !fetches && sends_.attach_inline(pieces) : sends_.attach(pieces);
  if (!fits) problem_ = EINVAL;
}

void QueuePair::address(ibv_ah* handle, std::uint32_t qp_number, std::uint32_t qkey) {
  current_->peer = handle == nullptr ? nullptr : static_cast<Address*>(handle)->peer;
  current_->peer_qp = qp_number;
  current_->qkey = qkey;
}

[[gnu::always_inline]] inline void QueuePair::check_addressed() {
  if (current_ != &scrap_ && current_->peer == nullptr &&
      self_.record->state.load(std::memory_order_relaxed) != IBV_QPS_ERR)
    problem_ = EINVAL;
}

void QueuePair::describe(const ibv_send_wr& request) {
  WorkRequest& work = open(request.wr_id, request.opcode, request.send_flags, opcodes_);
  work.immediate = request.imm_data;
  if (qp_base.qp_type == IBV_QPT_UD) {
    address(request.wr.ud.ah, request.wr.ud.remote_qpn, request.wr.ud.remote_qkey);
  } else if (request.opcode > IBV_WR_RDMA_READ) {
    work.remote_key = request.wr.atomic.rkey;
    work.remote_address = request.wr.atomic.remote_addr;
    work.operand = request.wr.atomic.compare_add;
    work.swap = request.wr.atomic.swap;
  } else {
    work.remote_key = request.wr.rdma.rkey;
    work.remote_address = request.wr.rdma.remote_addr;
  }
  attach({request.sg_list, static_cast<std::uint32_t>(request.num_sge)},
         (request.send_flags & IBV_SEND_INLINE) != 0);
  check_addressed();
}

int QueuePair::post_send(ibv_send_wr* request, ibv_send_wr** refused) {
  problem_ = 0;
  for (; request != nullptr; request = request->next) {
    describe(*request);
    if (problem_ == 0) continue;
    if (current_ != &scrap_) sends_.take_back();
    *refused = request;
    break;
  }
  sends_.ring();
  return problem_;
}

[[gnu::always_inline]] inline WorkRequest& QueuePair::build(ibv_wr_opcode opcode, std::uint32_t key,
                                                            std::uint64_t address) {
  check_addressed();
  WorkRequest& request = open(wr_id, opcode, wr_flags, builder_opcodes_);
  request.remote_key = key;
  request.remote_address = address;
  return request;
}

void QueuePair::offer_builder() {
  using Qp = ibv_qp_ex*;
  using Key = std::uint32_t;
  using Word = std::uint64_t;

  wr_start = [](Qp qp) {
    of(qp).problem_ = 0;
    of(qp).current_ = &of(qp).scrap_;
  };
  wr_abort = [](Qp qp) { of(qp).sends_.abandon(); };
  wr_complete = [](Qp qp) {
    QueuePair& self = of(qp);
    self.check_addressed();
    if (self.problem_ == 0)
      self.sends_.ring();
    else
      self.sends_.abandon();
    return self.problem_;
  };

  wr_send = [](Qp qp) { of(qp).build(IBV_WR_SEND); };
  wr_send_imm = [](Qp qp, __be32 data) { of(qp).build(IBV_WR_SEND_WITH_IMM).immediate = data; };
  wr_rdma_read = [](Qp qp, Key key, Word at) { of(qp).build(IBV_WR_RDMA_READ, key, at); };
  wr_rdma_write = [](Qp qp, Key key, Word at) {
    of(qp).sends_.expect_write(key, at);
    of(qp).build(IBV_WR_RDMA_WRITE, key, at);
  };
  wr_rdma_write_imm = [](Qp qp, Key key, Word at, __be32 data) {
    of(qp).build(IBV_WR_RDMA_WRITE_WITH_IMM, key, at).immediate = data;
  };
  wr_atomic_fetch_add = [](Qp qp, Key key, Word at, Word addend) {
    of(qp).build(IBV_WR_ATOMIC_FETCH_AND_ADD, key, at).operand = addend;
  };
  wr_atomic_cmp_swp = [](Qp qp, Key key, Word at, Word compare, Word swap) {
    WorkRequest& request = of(qp).build(IBV_WR_ATOMIC_CMP_AND_SWP, key, at);
    request.operand = compare;
    request.swap = swap;
  };

  wr_set_ud_addr = [](Qp qp, ibv_ah* handle, std::uint32_t number, Key qkey) {
    of(qp).address(handle, number, qkey);
  };
  wr_set_sge = [](Qp qp, Key key, Word at, std::uint32_t bytes) {
    const ibv_sge piece{.addr = at, .length = bytes, .lkey = key};
    of(qp).attach({&piece, 1}, false);
  };
  wr_set_sge_list = [](Qp qp, std::size_t count, const ibv_sge* pieces) {
    of(qp).attach({pieces, count}, false);
  };
  wr_set_inline_data = [](Qp qp, void* data, std::size_t bytes) {
    const ibv_sge piece = piece_of(data, bytes);
    of(qp).attach({&piece, 1}, true);
  };
  wr_set_inline_data_list = [](Qp qp, std::size_t count, const ibv_data_buf* buffers) {
    std::vector<ibv_sge> pieces;
    for (const ibv_data_buf& buffer : std::span(buffers, count))
      pieces.push_back(piece_of(buffer.addr, buffer.length));
    of(qp).attach(pieces, true);
  };
}

}  // namespace perftest::shm
