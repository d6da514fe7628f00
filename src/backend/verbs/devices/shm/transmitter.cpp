#include "backend/verbs/devices/shm/transmitter.h"

#include <exception>

namespace perftest::shm {
namespace {

using Action = Mailbox::Action;

bool is_atomic(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_ATOMIC_FETCH_AND_ADD || opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
}

bool has_immediate(ibv_wr_opcode opcode) {
  return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

}  // namespace

void flush_receives(ReceiveRing& receives, CompletionRing& completions, std::uint32_t qp_number) {
  for (Receive receive{}; receives.take(receive);)
    completions.push({.wr_id = receive.wr_id,
                      .qp_number = qp_number,
                      .status = IBV_WC_WR_FLUSH_ERR,
                      .opcode = IBV_WC_RECV});
}

// This is flattened, since all work before the store into the peer's memory adds latency.
[[gnu::flatten]] Attempt Transmitter::attempt(const WorkRequest& wr) noexcept {
  if (const ibv_wc_status status = check_locally(wr); status != IBV_WC_SUCCESS) return status;
  Attempt outcome = IBV_WC_RETRY_EXC_ERR;
  try {
    if (is_heard(wr)) outcome = copiers_->any() && !wr.is_inline ? deliver_staged(wr) : deliver(wr);
  } catch (const std::exception&) {
    // Part of the request may have been done, so it is not tried again.
    return peer_->alive() ? IBV_WC_GENERAL_ERR : IBV_WC_RETRY_EXC_ERR;
  }
  // An unreliable sender never learns what became of a message.
  return qp_->type == IBV_QPT_RC ? outcome : IBV_WC_SUCCESS;
}

ibv_wc_status Transmitter::check_locally(const WorkRequest& wr) const {
  if (wr.bytes > (qp_->type == IBV_QPT_UD ? port_mtu_bytes : max_message_bytes))
    return IBV_WC_LOC_LEN_ERR;
  const bool atomic = is_atomic(wr.opcode);
  if (atomic && (wr.sges.size() != 1 || wr.bytes != sizeof(std::uint64_t)))
    return IBV_WC_LOC_LEN_ERR;
  if (wr.is_inline) return IBV_WC_SUCCESS;

  const bool written = atomic || wr.opcode == IBV_WR_RDMA_READ;
  for (const ibv_sge& sge : wr.sges) {
    if (sge.length != 0 &&
        !own_->mrs[slot_of(sge.lkey)].allows(
            sge.lkey, qp_->pd, written ? IBV_ACCESS_LOCAL_WRITE : 0, sge.addr, sge.length))
      return IBV_WC_LOC_PROT_ERR;
  }
  return IBV_WC_SUCCESS;
}

void Transmitter::find_route(const WorkRequest& wr) {
  peer_ = wr.peer;
  mr_ = {};
  route_ = {};
  if (peer_->alive()) route_ = peer_->route(wr.peer_qp);
}

void Transmitter::find_mr(std::uint32_t key) { mr_ = peer_->mr(key); }

// Returns true if a responder would accept the first packet, rather than silently drop it.
bool Transmitter::is_heard(const WorkRequest& wr) {
  if (wr.peer != peer_ || wr.peer_qp != route_.number) [[unlikely]]
    find_route(wr);
  if (route_.record == nullptr || !peer_->alive()) return false;

  const QpRecord& target = *route_.record;
  const ibv_qp_state state = target.state.load(std::memory_order_acquire);
  if (target.number.load(std::memory_order_relaxed) != route_.number || target.type != qp_->type ||
      (state != IBV_QPS_RTR && state != IBV_QPS_RTS))
    return false;
  if (target.type == IBV_QPT_UD) return target.qkey == wr.qkey;
  return target.peer_token == own_->token &&
         target.peer_number == qp_->number.load(std::memory_order_relaxed) &&
         (target.type == IBV_QPT_UC || target.expected_psn == first_psn_);
}

Attempt Transmitter::deliver(const WorkRequest& wr) {
  switch (wr.opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return reach(wr, Action::write, IBV_ACCESS_REMOTE_WRITE);
    case IBV_WR_RDMA_READ:
      return reach(wr, Action::read, IBV_ACCESS_REMOTE_READ);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return reach(wr, Action::fetch_add, IBV_ACCESS_REMOTE_ATOMIC);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return reach(wr, Action::compare_swap, IBV_ACCESS_REMOTE_ATOMIC);
    default:
      return send(wr);
  }
}

// Stages the data in host memory, since the local buffer may be on a GPU.
Attempt Transmitter::deliver_staged(WorkRequest wr) {
  staged_.resize(wr.bytes);
  const ibv_sge whole{.addr = address_of(staged_.data()),
                      .length = static_cast<std::uint32_t>(wr.bytes)};
  const std::span<const ibv_sge> sges = std::exchange(wr.sges, {&whole, 1});
  const auto copy = [&](Action action) {
    std::byte* place = staged_.data();
    for (const ibv_sge& sge : sges) {
      if (sge.length != 0)
        copiers_->perform({.action = action,
                           .key = sge.lkey,
                           .address = sge.addr,
                           .bytes = sge.length,
                           .local = place});
      place += sge.length;
    }
  };
  const bool fetches = is_atomic(wr.opcode) || wr.opcode == IBV_WR_RDMA_READ;
  if (!fetches) copy(Action::read);
  const Attempt outcome = deliver(wr);
  if (fetches && outcome == IBV_WC_SUCCESS) copy(Action::write);
  return outcome;
}

Attempt Transmitter::reach(const WorkRequest& wr, Action action, std::uint32_t needed_access) {
  const QpRecord& target = *route_.record;
  const auto reject = [&](Attempt status) {
    return target.type == IBV_QPT_RC ? break_responder(status) : status;
  };
  if ((target.access & needed_access) == 0) return reject(IBV_WC_REM_INV_REQ_ERR);
  if (is_atomic(wr.opcode) && wr.remote_address % sizeof(std::uint64_t) != 0)
    return reject(IBV_WC_REM_INV_REQ_ERR);
  if (wr.bytes != 0 && !peer_->directory().mrs[slot_of(wr.rkey)].allows(
                           wr.rkey, target.pd, needed_access, wr.remote_address, wr.bytes))
    return reject(IBV_WC_REM_ACCESS_ERR);

  const bool notifies = wr.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  if (notifies && !route_.receives->take(receive_)) return IBV_WC_RNR_RETRY_EXC_ERR;

  std::uint64_t address = wr.remote_address;
  for (const ibv_sge& sge : wr.sges) {
    touch({.action = action,
           .key = wr.rkey,
           .address = address,
           .bytes = sge.length,
           .local = pointer_to(sge.addr),
           .operand = wr.operand,
           .swap = wr.swap});
    address += sge.length;
  }
  if (notifies) complete_receive(wr, {.opcode = IBV_WC_RECV_RDMA_WITH_IMM});
  return IBV_WC_SUCCESS;
}

Attempt Transmitter::send(const WorkRequest& wr) {
  if (!route_.receives->take(receive_)) return IBV_WC_RNR_RETRY_EXC_ERR;

  // A datagram leaves room for a route header. None is written, so IBV_WC_GRH stays clear.
  const std::uint32_t header_bytes = qp_->type == IBV_QPT_UD ? sizeof(ibv_grh) : 0;
  const ibv_wc_status status = check_receive(header_bytes + wr.bytes);
  if (status != IBV_WC_SUCCESS) [[unlikely]] {
    complete_receive(wr, {.status = status, .opcode = IBV_WC_RECV});
    return break_responder(status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR
                                                        : IBV_WC_REM_OP_ERR);
  }
  std::uint64_t offset = header_bytes;
  for (const ibv_sge& sge : wr.sges) {
    scatter(offset, sge);
    offset += sge.length;
  }
  complete_receive(wr, {.bytes = header_bytes, .opcode = IBV_WC_RECV});
  return IBV_WC_SUCCESS;
}

ibv_wc_status Transmitter::check_receive(std::uint64_t bytes) const {
  std::uint64_t room = 0;
  for (const ibv_sge& sge : std::span(receive_.sges).first(receive_.num_sge)) {
    if (sge.length != 0 &&
        !peer_->directory().mrs[slot_of(sge.lkey)].allows(
            sge.lkey, route_.record->pd, IBV_ACCESS_LOCAL_WRITE, sge.addr, sge.length))
      return IBV_WC_LOC_PROT_ERR;
    room += sge.length;
  }
  return room < bytes ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
}

void Transmitter::scatter(std::uint64_t offset, const ibv_sge& source) {
  std::uint32_t done = 0;
  for (const ibv_sge& sge : std::span(receive_.sges).first(receive_.num_sge)) {
    if (offset >= sge.length) {
      offset -= sge.length;
      continue;
    }
    const auto bytes =
        std::min(source.length - done, sge.length - static_cast<std::uint32_t>(offset));
    touch({.action = Action::write,
           .key = sge.lkey,
           .address = sge.addr + offset,
           .bytes = bytes,
           .local = pointer_to(source.addr + done)});
    done += bytes;
    offset = 0;
  }
}

void Transmitter::touch(const Access& access) {
  if (access.bytes == 0) return;
  if (mr_.key != access.key) [[unlikely]]
    find_mr(access.key);
  if (!mr_.memory) [[unlikely]] {
    perform_through_agent(access, *peer_);
    return;
  }
  perform(access, mr_.memory->data() + (access.address - mr_.address));
}

void Transmitter::complete_receive(const WorkRequest& wr, Completion completion) {
  completion.wr_id = receive_.wr_id;
  completion.qp_number = route_.number;
  completion.source_qp = qp_->number.load(std::memory_order_relaxed);
  completion.bytes += static_cast<std::uint32_t>(wr.bytes);
  completion.immediate = wr.immediate;
  completion.flags = has_immediate(wr.opcode) ? IBV_WC_WITH_IMM : 0;
  route_.completions->push(completion);
}

Attempt Transmitter::break_responder(Attempt status) {
  route_.record->state = IBV_QPS_ERR;
  if (!route_.record->shares_receives)
    flush_receives(*route_.receives, *route_.completions, route_.number);
  return status;
}

}  // namespace perftest::shm
