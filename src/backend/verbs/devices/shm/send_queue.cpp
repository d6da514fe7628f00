#include "backend/verbs/devices/shm/send_queue.h"

#include <bit>

namespace perftest::shm {
namespace {

ibv_wc_opcode completion_opcode(ibv_wr_opcode opcode) {
  switch (opcode) {
    case IBV_WR_RDMA_WRITE:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
      return IBV_WC_RDMA_WRITE;
    case IBV_WR_RDMA_READ:
      return IBV_WC_RDMA_READ;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
      return IBV_WC_FETCH_ADD;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
      return IBV_WC_COMP_SWAP;
    default:
      return IBV_WC_SEND;
  }
}

// The table of min_rnr_timer: 10 us, 20, 30, 40, 60, 80, 120 and so on, with 0 for the longest.
Duration rnr_wait(std::uint8_t code) {
  using std::chrono::microseconds;
  if (code == 1) return microseconds(10);
  const unsigned step = code == 0 ? 32 : code;
  return microseconds((step % 2 == 0 ? 10U : 15U) << (step / 2));
}

}  // namespace

SendQueue::SendQueue(Engine& engine, const Directory& directory, const Copiers& copiers, Route own,
                     CompletionRing& completions, const ibv_qp_cap& capacity)
    : engine_(&engine),
      own_(std::move(own)),
      completions_(&completions),
      capacity_(capacity),
      mask_(std::bit_ceil(capacity.max_send_wr) - 1),
      sges_each_(std::max(capacity.max_send_sge, 1U)),
      wrs_(mask_ + 1),
      sges_(wrs_.size() * sges_each_),
      inline_data_(wrs_.size() * capacity.max_inline_data),
      transmitter_(directory, copiers, *own_.record) {}

SendQueue::~SendQueue() { reset(); }

void SendQueue::commit() {
  if (stalled_.load(std::memory_order_acquire)) [[unlikely]] {
    const std::scoped_lock lock(engine_->mutex());
    rung_ = built_;
    if (stalled_) return;
  }
  rung_ = built_;
  if (drain()) [[likely]]
    return;
  const std::scoped_lock lock(engine_->mutex());
  stalled_ = true;
  engine_->adopt(*this);
}

bool SendQueue::resume() {
  if (!drain()) return false;
  stalled_.store(false, std::memory_order_release);
  return true;
}

inline bool SendQueue::drain() {
  while (done_ != rung_) {
    const WorkRequest& wr = wrs_[done_ & mask_];
    const bool broken = own_.record->state.load(std::memory_order_relaxed) == IBV_QPS_ERR;
    const Attempt attempt = broken ? IBV_WC_WR_FLUSH_ERR : transmitter_.attempt(wr);
    if (attempt != IBV_WC_SUCCESS && may_retry(attempt, wr)) [[unlikely]]
      return false;
    finish(wr, attempt);
  }
  return true;
}

bool SendQueue::may_retry(Attempt attempt, const WorkRequest& wr) {
  constexpr std::uint8_t endless = 7;
  const bool not_ready = attempt == IBV_WC_RNR_RETRY_EXC_ERR;
  if (!not_ready && (attempt != IBV_WC_RETRY_EXC_ERR || !wr.peer->alive())) return false;
  if (not_ready ? retries_.not_ready == endless : retries_.ack_timeout == 0) return true;

  const Instant now = steady_now();
  if (std::exchange(waiting_for_, attempt) != attempt) waiting_since_ = now;
  const Duration ack_wait(std::int64_t{4096} << retries_.ack_timeout);
  return now - waiting_since_ < (not_ready ? rnr_wait(transmitter_.rnr_timer()) * retries_.not_ready
                                           : ack_wait * (retries_.unanswered + 1));
}

inline void SendQueue::finish(const WorkRequest& wr, ibv_wc_status status) {
  waiting_for_ = IBV_WC_SUCCESS;
  ++done_;
  const bool failed = status != IBV_WC_SUCCESS;
  if (failed) [[unlikely]]
    own_.record->state = IBV_QPS_ERR;
  if (wr.signalled || failed)
    completions_->push({.wr_id = wr.wr_id,
                        .retires = done_,
                        .qp_number = own_.number,
                        .bytes = static_cast<std::uint32_t>(wr.bytes),
                        .status = status,
                        .opcode = completion_opcode(wr.opcode)});
  if (failed && !own_.record->shares_receives) [[unlikely]]
    flush_receives(*own_.receives, *own_.completions, own_.number);
}

void SendQueue::start(std::uint32_t first_psn, Retries retries) {
  transmitter_.set_first_psn(first_psn);
  retries_ = retries;
}

void SendQueue::reset() {
  const std::scoped_lock lock(engine_->mutex());
  engine_->forget(*this);
  stalled_ = false;
  waiting_for_ = IBV_WC_SUCCESS;
  retired_ = done_ = rung_ = built_;
}

}  // namespace perftest::shm
