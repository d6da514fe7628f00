#include "backend/verbs/devices/shm/completion_ring.h"

#include <unistd.h>

#include <bit>

namespace perftest::shm {

std::uint64_t CompletionRing::bytes_for(std::uint32_t entries) {
  return sizeof(Header) + (std::bit_ceil(entries) * sizeof(Entry));
}

void CompletionRing::format(const Mapping& memory, std::uint32_t entries, Events events) {
  auto* header = reinterpret_cast<Header*>(memory.data());
  header->capacity = std::bit_ceil(entries);
  header->events = events;
}

CompletionRing::CompletionRing(Mapping memory)
    : memory_(std::move(memory)),
      header_(reinterpret_cast<Header*>(memory_.data())),
      entries_(reinterpret_cast<Entry*>(header_ + 1)),
      // A ring that its owner has just freed reads as zeros.
      mask_(std::max<std::uint64_t>(header_->capacity, 1) - 1) {}

bool CompletionRing::has_room(std::uint64_t position) {
  const std::uint64_t limit = header_->head.load(std::memory_order_acquire) + mask_ + 1;
  header_->limit.store(limit, std::memory_order_release);
  if (position < limit) return true;
  header_->overflowed = true;
  return false;
}

// With the fence in `notify`, either the owner's next poll sees the entry or the pusher sees this.
void CompletionRing::arm() {
  header_->armed = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void CompletionRing::notify() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!header_->armed || !header_->armed.exchange(false)) return;
  const std::uint32_t cookie = header_->events.cookie;
  if (write(pipe_.get(), &cookie, sizeof(cookie)) < 0) header_->overflowed = true;
}

}  // namespace perftest::shm
