// The part of QueuePair that turns ibv_post_send and the ibv_wr_* calls into work requests.

#include <limits>

#include "backend/verbs/devices/shm/queue_pair.h"

namespace perftest::shm {
namespace {

ibv_sge sge_of(const void* data, std::size_t bytes) {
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
  WorkRequest* wr = sends_.open();
  if (wr == nullptr) [[unlikely]] {
    problem_ = ENOMEM;
    return scrap_;
  }
  wr->wr_id = id;
  wr->opcode = opcode;
  wr->signalled = signals_all_ || (flags & IBV_SEND_SIGNALED) != 0;
  wr->bytes = 0;
  wr->sges = {};
  wr->peer = peer_;
  wr->peer_qp = self_.record->peer_number;
  current_ = wr;
  return *wr;
}

[[gnu::always_inline]] inline void QueuePair::attach(std::span<const ibv_sge> sges,
                                                     bool is_inline) {
  if (current_ == &scrap_) return;
  const bool fetches = current_->opcode >= IBV_WR_RDMA_READ;
  const bool fits = is_inline ? !fetches && sends_.attach_inline(sges) : sends_.attach(sges);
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

void QueuePair::describe(const ibv_send_wr& wr) {
  WorkRequest& work = open(wr.wr_id, wr.opcode, wr.send_flags, opcodes_);
  work.immediate = wr.imm_data;
  if (qp_base.qp_type == IBV_QPT_UD) {
    address(wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey);
  } else if (wr.opcode > IBV_WR_RDMA_READ) {
    work.rkey = wr.wr.atomic.rkey;
    work.remote_address = wr.wr.atomic.remote_addr;
    work.operand = wr.wr.atomic.compare_add;
    work.swap = wr.wr.atomic.swap;
  } else {
    work.rkey = wr.wr.rdma.rkey;
    work.remote_address = wr.wr.rdma.remote_addr;
  }
  attach({wr.sg_list, static_cast<std::uint32_t>(wr.num_sge)},
         (wr.send_flags & IBV_SEND_INLINE) != 0);
  check_addressed();
}

int QueuePair::post_send(ibv_send_wr* wr, ibv_send_wr** bad_wr) {
  problem_ = 0;
  for (; wr != nullptr; wr = wr->next) {
    describe(*wr);
    if (problem_ == 0) continue;
    if (current_ != &scrap_) sends_.take_back();
    *bad_wr = wr;
    break;
  }
  sends_.commit();
  return problem_;
}

[[gnu::always_inline]] inline WorkRequest& QueuePair::build(ibv_wr_opcode opcode, std::uint32_t key,
                                                            std::uint64_t address) {
  check_addressed();
  WorkRequest& wr = open(wr_id, opcode, wr_flags, qp_ex_opcodes_);
  wr.rkey = key;
  wr.remote_address = address;
  return wr;
}

void QueuePair::offer_qp_ex() {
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
      self.sends_.commit();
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
    WorkRequest& wr = of(qp).build(IBV_WR_ATOMIC_CMP_AND_SWP, key, at);
    wr.operand = compare;
    wr.swap = swap;
  };

  wr_set_ud_addr = [](Qp qp, ibv_ah* handle, std::uint32_t number, Key qkey) {
    of(qp).address(handle, number, qkey);
  };
  wr_set_sge = [](Qp qp, Key key, Word at, std::uint32_t bytes) {
    const ibv_sge sge{.addr = at, .length = bytes, .lkey = key};
    of(qp).attach({&sge, 1}, false);
  };
  wr_set_sge_list = [](Qp qp, std::size_t count, const ibv_sge* sges) {
    of(qp).attach({sges, count}, false);
  };
  wr_set_inline_data = [](Qp qp, void* data, std::size_t bytes) {
    const ibv_sge sge = sge_of(data, bytes);
    of(qp).attach({&sge, 1}, true);
  };
  wr_set_inline_data_list = [](Qp qp, std::size_t count, const ibv_data_buf* buffers) {
    std::vector<ibv_sge> sges;
    for (const ibv_data_buf& buffer : std::span(buffers, count))
      sges.push_back(sge_of(buffer.addr, buffer.length));
    of(qp).attach(sges, true);
  };
}

}  // namespace perftest::shm
