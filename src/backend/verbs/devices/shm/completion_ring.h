#pragma once

#include <atomic>
#include <cstdint>

#include "backend/verbs/devices/shm/directory.h"
#include "util/descriptor.h"
#include "util/mapping.h"

namespace perftest::shm {

struct Completion {
  std::uint64_t wr_id = 0;
  // Polling this frees the send queue up to this position. It is 0 for a receive.
  std::uint64_t retires = 0;
  std::uint32_t qp_number = 0;
  std::uint32_t source_qp = 0;
  std::uint32_t bytes = 0;
  std::uint32_t immediate = 0;
  ibv_wc_status status = IBV_WC_SUCCESS;
  ibv_wc_opcode opcode = IBV_WC_SEND;
  unsigned flags = 0;
};

// A completion queue in shared memory. Any process pushes; only the owner pops.
class CompletionRing {
 public:
  // The owner's pipe for completion events, and the cookie to write to it.
  struct Events {
    std::int32_t pipe = -1;
    std::uint32_t cookie = 0;
  };

  [[nodiscard]] static std::uint64_t bytes_for(std::uint32_t entries);
  static void format(const Mapping& memory, std::uint32_t entries, Events events);
  explicit CompletionRing(Mapping memory);

  [[nodiscard]] Events events() const { return header_->events; }
  void send_events_to(Descriptor pipe) { pipe_ = std::move(pipe); }

  void push(const Completion& completion) {
    const std::uint64_t position = header_->tail.fetch_add(1, std::memory_order_relaxed);
    if (position >= header_->limit.load(std::memory_order_acquire) && !has_room(position))
        [[unlikely]]
      return;
    Entry& entry = entries_[position & mask_];

#if defined(__SANITIZE_THREAD__)
    // The owner orders each lap after the previous one, in a process that ThreadSanitizer cannot
    // see. This load makes that ordering visible to it.
    static_cast<void>(entry.sequence.load(std::memory_order_acquire));
#endif
    entry.completion = completion;
    entry.sequence.store(position + 1, std::memory_order_release);
    if (pipe_) notify();
  }

  [[nodiscard]] const Completion* front() const {
    const std::uint64_t position = header_->head.load(std::memory_order_relaxed);
    const Entry& entry = entries_[position & mask_];
    return entry.sequence.load(std::memory_order_acquire) == position + 1 ? &entry.completion
                                                                          : nullptr;
  }
  void pop() {
    header_->head.store(header_->head.load(std::memory_order_relaxed) + 1,
                        std::memory_order_release);
  }

  [[nodiscard]] bool overflowed() const {
    return header_->overflowed.load(std::memory_order_relaxed);
  }
  void arm();

 private:
  struct Header {
    alignas(apart) std::uint64_t capacity;
    Events events;
    std::atomic<bool> overflowed;
    alignas(apart) std::atomic<std::uint64_t> tail;
    // This caches head + capacity, so that a push seldom reads the head's cache line.
    std::atomic<std::uint64_t> limit;
    alignas(apart) std::atomic<std::uint64_t> head;
    alignas(apart) std::atomic<bool> armed;
  };
  struct alignas(64) Entry {
    Completion completion;
    std::atomic<std::uint64_t> sequence;
  };

  bool has_room(std::uint64_t position);
  void notify();

  Mapping memory_;
  Header* header_;
  Entry* entries_;
  std::uint64_t mask_;
  Descriptor pipe_;
};

}  // namespace perftest::shm
