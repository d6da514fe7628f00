#pragma once

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "backend/verbs/devices/shm/engine.h"
#include "backend/verbs/devices/shm/transmitter.h"

namespace perftest::shm {

// A QP's send queue. `commit` carries out the requests in order. If one must wait for the peer, the
// queue stalls, and the engine's mutex guards it until it has drained.
class SendQueue : boost::noncopyable {
 public:
  struct Retries {
    std::uint8_t ack_timeout = 0;
    std::uint8_t unanswered = 0;
    std::uint8_t not_ready = 0;
  };

  // `own` is the route into this QP, whose receives a failed send flushes.
  SendQueue(Engine& engine, const Directory& directory, const Copiers& copiers, Route own,
            CompletionRing& completions, const ibv_qp_cap& capacity);
  ~SendQueue();

  // Adds a request to the batch, which is later committed or abandoned. Returns null if the queue
  // is full.
  [[nodiscard]] WorkRequest* open() {
    if (built_ - retired_ >= capacity_.max_send_wr) [[unlikely]]
      return nullptr;
    return &wrs_[built_++ & mask_];
  }
  // `attach` and `attach_inline` set the last request's data. They return false if it exceeds the
  // QP's capacity.
  [[nodiscard]] bool attach(std::span<const ibv_sge> sges);
  [[nodiscard]] bool attach_inline(std::span<const ibv_sge> sges);
  void expect_write(std::uint32_t key, std::uint64_t address) const {
    if (!stalled_.load(std::memory_order_acquire)) transmitter_.expect_write(key, address);
  }
  void take_back() { --built_; }
  void abandon() { built_ = rung_; }
  void commit();

  void retire(std::uint64_t slots) { retired_ = std::max(retired_, slots); }
  void start(std::uint32_t first_psn, Retries retries);
  void reset();

  // The engine calls this to retry a stalled queue. Returns true once the queue has drained.
  [[nodiscard]] bool resume();

 private:
  [[nodiscard]] bool drain();
  [[nodiscard]] bool may_retry(Attempt attempt, const WorkRequest& wr);
  void finish(const WorkRequest& wr, ibv_wc_status status);
  [[nodiscard]] ibv_sge* last_sges() { return &sges_[((built_ - 1) & mask_) * sges_each_]; }

  Engine* engine_;
  Route own_;
  CompletionRing* completions_;
  ibv_qp_cap capacity_;
  std::uint64_t mask_;
  std::uint32_t sges_each_;
  std::vector<WorkRequest> wrs_;
  std::vector<ibv_sge> sges_;
  std::vector<std::byte> inline_data_;
  Transmitter transmitter_;
  Retries retries_;

  std::uint64_t retired_ = 0;
  std::uint64_t done_ = 0;
  std::uint64_t rung_ = 0;
  std::uint64_t built_ = 0;
  std::atomic<bool> stalled_ = false;
  Attempt waiting_for_ = IBV_WC_SUCCESS;
  Instant waiting_since_;
};

inline bool SendQueue::attach(std::span<const ibv_sge> sges) {
  if (sges.size() > capacity_.max_send_sge) return false;
  WorkRequest& wr = wrs_[(built_ - 1) & mask_];
  ibv_sge* kept = last_sges();
  wr.sges = {kept, sges.size()};
  wr.is_inline = false;
  wr.bytes = 0;
  for (const ibv_sge& sge : sges) {
    *kept++ = sge;
    wr.bytes += sge.length;
  }
  return true;
}

inline bool SendQueue::attach_inline(std::span<const ibv_sge> sges) {
  const std::uint64_t slot = (built_ - 1) & mask_;
  std::byte* const data = inline_data_.data() + (slot * capacity_.max_inline_data);
  std::uint32_t bytes = 0;
  for (const ibv_sge& sge : sges) {
    if (sge.length > capacity_.max_inline_data - bytes) return false;
    if (sge.length != 0) std::memcpy(data + bytes, pointer_to(sge.addr), sge.length);
    bytes += sge.length;
  }
  *last_sges() = {.addr = address_of(data), .length = bytes};
  WorkRequest& wr = wrs_[slot];
  wr.sges = {last_sges(), 1};
  wr.is_inline = true;
  wr.bytes = bytes;
  return true;
}

}  // namespace perftest::shm
