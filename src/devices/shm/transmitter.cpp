#include "devices/shm/transmitter.h"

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

// Flattened, since all that comes before the store into the peer is latency.
[[gnu::flatten]] Attempt Transmitter::attempt(const WorkRequest& request) noexcept {
  if (const ibv_wc_status status = check_locally(request); status != IBV_WC_SUCCESS) return status;
  Attempt outcome = IBV_WC_RETRY_EXC_ERR;
  try {
    if (is_heard(request))
      outcome = copiers_->any() && !request.is_inline ? deliver_staged(request) : deliver(request);
  } catch (const std::exception&) {
    // Part of the request may have been done, so it is not tried again.
    return peer_->alive() ? IBV_WC_GENERAL_ERR : IBV_WC_RETRY_EXC_ERR;
  }
  // An unreliable sender never learns what became of a message.
  return qp_->type == IBV_QPT_RC ? outcome : IBV_WC_SUCCESS;
}

ibv_wc_status Transmitter::check_locally(const WorkRequest& request) const {
  if (request.bytes > (qp_->type == IBV_QPT_UD ? port_mtu_bytes : max_message_bytes))
    return IBV_WC_LOC_LEN_ERR;
  const bool atomic = is_atomic(request.opcode);
  if (atomic && (request.pieces.size() != 1 || request.bytes != sizeof(std::uint64_t)))
    return IBV_WC_LOC_LEN_ERR;
  if (request.is_inline) return IBV_WC_SUCCESS;

  const bool written = atomic || request.opcode == IBV_WR_RDMA_READ;
  for (const ibv_sge& piece : request.pieces) {
    if (piece.length != 0 && !own_->regions[slot_of(piece.lkey)].allows(
                                 piece.lkey, qp_->domain, written ? IBV_ACCESS_LOCAL_WRITE : 0,
                                 piece.addr, piece.length))
      return IBV_WC_LOC_PROT_ERR;
  }
  return IBV_WC_SUCCESS;
}

void Transmitter::find_route(const WorkRequest& request) {
  peer_ = request.peer;
  region_ = {};
  route_ = {};
  if (peer_->alive()) route_ = peer_->route(request.peer_qp);
}

void Transmitter::find_region(std::uint32_t key) { region_ = peer_->region(key); }

// Whether a responder would take the first packet, or drop it in silence.
bool Transmitter::is_heard(const WorkRequest& request) {
  if (request.peer != peer_ || request.peer_qp != route_.number) [[unlikely]]
    find_route(request);
  if (route_.record == nullptr || !peer_->alive()) return false;

  const QpRecord& target = *route_.record;
  const ibv_qp_state state = target.state.load(std::memory_order_acquire);
  if (target.number.load(std::memory_order_relaxed) != route_.number || target.type != qp_->type ||
      (state != IBV_QPS_RTR && state != IBV_QPS_RTS))
    return false;
  if (target.type == IBV_QPT_UD) return target.qkey == request.qkey;
  return target.peer_token == own_->token &&
         target.peer_number == qp_->number.load(std::memory_order_relaxed) &&
         (target.type == IBV_QPT_UC || target.expected_psn == first_psn_);
}

Attempt Transmitter::deliver(const WorkRequest& request) {
  switch (request.opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return reach(request, Action::write, IBV_ACCESS_REMOTE_WRITE);
    case IBV_WR_RDMA_READ:
      return reach(request, Action::read, IBV_ACCESS_REMOTE_READ);
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return reach(request, Action::fetch_add, IBV_ACCESS_REMOTE_ATOMIC);
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return reach(request, Action::compare_swap, IBV_ACCESS_REMOTE_ATOMIC);
    default:
      return send(request);
  }
}

// Through host memory, since this side's may be on a GPU.
Attempt Transmitter::deliver_staged(WorkRequest request) {
  staged_.resize(request.bytes);
  const ibv_sge whole{.addr = address_of(staged_.data()),
                      .length = static_cast<std::uint32_t>(request.bytes)};
  const std::span<const ibv_sge> pieces = std::exchange(request.pieces, {&whole, 1});
  const auto copy = [&](Action action) {
    std::byte* place = staged_.data();
    for (const ibv_sge& piece : pieces) {
      if (piece.length != 0)
        copiers_->perform({.action = action,
                           .key = piece.lkey,
                           .address = piece.addr,
                           .bytes = piece.length,
                           .local = place});
      place += piece.length;
    }
  };
  const bool fetches = is_atomic(request.opcode) || request.opcode == IBV_WR_RDMA_READ;
  if (!fetches) copy(Action::read);
  const Attempt outcome = deliver(request);
  if (fetches && outcome == IBV_WC_SUCCESS) copy(Action::write);
  return outcome;
}

Attempt Transmitter::reach(const WorkRequest& request, Action action, std::uint32_t needed_access) {
  const QpRecord& target = *route_.record;
  const auto reject = [&](Attempt status) {
    return target.type == IBV_QPT_RC ? break_responder(status) : status;
  };
  if ((target.access & needed_access) == 0) return reject(IBV_WC_REM_INV_REQ_ERR);
  if (is_atomic(request.opcode) && request.remote_address % sizeof(std::uint64_t) != 0)
    return reject(IBV_WC_REM_INV_REQ_ERR);
  if (request.bytes != 0 &&
      !peer_->directory().regions[slot_of(request.remote_key)].allows(
          request.remote_key, target.domain, needed_access, request.remote_address, request.bytes))
    return reject(IBV_WC_REM_ACCESS_ERR);

  const bool notifies = request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  if (notifies && !route_.receives->take(receive_)) return IBV_WC_RNR_RETRY_EXC_ERR;

  std::uint64_t address = request.remote_address;
  for (const ibv_sge& piece : request.pieces) {
    touch({.action = action,
           .key = request.remote_key,
           .address = address,
           .bytes = piece.length,
           .local = pointer_to(piece.addr),
           .operand = request.operand,
           .swap = request.swap});
    address += piece.length;
  }
  if (notifies) complete_receive(request, {.opcode = IBV_WC_RECV_RDMA_WITH_IMM});
  return IBV_WC_SUCCESS;
}

Attempt Transmitter::send(const WorkRequest& request) {
  if (!route_.receives->take(receive_)) return IBV_WC_RNR_RETRY_EXC_ERR;

  // A datagram leaves room for a route header. None is written, so IBV_WC_GRH stays clear.
  const std::uint32_t header_bytes = qp_->type == IBV_QPT_UD ? sizeof(ibv_grh) : 0;
  const ibv_wc_status status = check_receive(header_bytes + request.bytes);
  if (status != IBV_WC_SUCCESS) [[unlikely]] {
    complete_receive(request, {.status = status, .opcode = IBV_WC_RECV});
    return break_responder(status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR
                                                        : IBV_WC_REM_OP_ERR);
  }
  std::uint64_t offset = header_bytes;
  for (const ibv_sge& piece : request.pieces) {
    scatter(offset, piece);
    offset += piece.length;
  }
  complete_receive(request, {.bytes = header_bytes, .opcode = IBV_WC_RECV});
  return IBV_WC_SUCCESS;
}

ibv_wc_status Transmitter::check_receive(std::uint64_t bytes) const {
  std::uint64_t room = 0;
  for (const ibv_sge& piece : std::span(receive_.pieces).first(receive_.piece_count)) {
    if (piece.length != 0 &&
        !peer_->directory().regions[slot_of(piece.lkey)].allows(
            piece.lkey, route_.record->domain, IBV_ACCESS_LOCAL_WRITE, piece.addr, piece.length))
      return IBV_WC_LOC_PROT_ERR;
    room += piece.length;
  }
  return room < bytes ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
}

void Transmitter::scatter(std::uint64_t offset, const ibv_sge& source) {
  std::uint32_t done = 0;
  for (const ibv_sge& piece : std::span(receive_.pieces).first(receive_.piece_count)) {
    if (offset >= piece.length) {
      offset -= piece.length;
      continue;
    }
    const auto bytes =
        std::min(source.length - done, piece.length - static_cast<std::uint32_t>(offset));
    touch({.action = Action::write,
           .key = piece.lkey,
           .address = piece.addr + offset,
           .bytes = bytes,
           .local = pointer_to(source.addr + done)});
    done += bytes;
    offset = 0;
  }
}

void Transmitter::touch(const Access& access) {
  if (access.bytes == 0) return;
  if (region_.key != access.key) [[unlikely]]
    find_region(access.key);
  if (!region_.memory) [[unlikely]] {
    perform_through_agent(access, *peer_);
    return;
  }
  perform(access, region_.memory->data() + (access.address - region_.address));
}

void Transmitter::complete_receive(const WorkRequest& request, Completion completion) {
  completion.wr_id = receive_.wr_id;
  completion.qp_number = route_.number;
  completion.source_qp = qp_->number.load(std::memory_order_relaxed);
  completion.bytes += static_cast<std::uint32_t>(request.bytes);
  completion.immediate = request.immediate;
  completion.flags = has_immediate(request.opcode) ? IBV_WC_WITH_IMM : 0;
  route_.completions->push(completion);
}

Attempt Transmitter::break_responder(Attempt status) {
  route_.record->state = IBV_QPS_ERR;
  if (!route_.record->shares_receives)
    flush_receives(*route_.receives, *route_.completions, route_.number);
  return status;
}

}  // namespace perftest::shm
