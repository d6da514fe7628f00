#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

#include "backend/verbs/devices/shm/directory.h"

namespace perftest::shm {

// One access to a region whose key and bounds have been checked.
struct Access {
  Mailbox::Action action;
  std::uint32_t key;
  std::uint64_t address;
  std::uint32_t bytes;
  std::byte* local;  // This holds the data to write, or receives the result.
  std::uint64_t operand = 0;
  std::uint64_t swap = 0;
};

// As on an adapter without relaxed ordering, the last byte lands last.
inline void write_in_order(std::byte* target, const std::byte* source, std::size_t bytes) {
  if (bytes == sizeof(std::uint64_t) && address_of(target) % sizeof(std::uint64_t) == 0) {
    std::uint64_t word = 0;
    std::memcpy(&word, source, sizeof(word));
    std::atomic_ref(*reinterpret_cast<std::uint64_t*>(target))
        .store(word, std::memory_order_release);
    return;
  }
  const std::byte last = source[bytes - 1];
  std::memmove(target, source, bytes - 1);
  std::atomic_ref(target[bytes - 1]).store(last, std::memory_order_release);
}

// Performs the access on memory that this process has mapped at `target`.
inline void perform(const Access& access, std::byte* target) {
  using Action = Mailbox::Action;
  if (access.action == Action::write) {
    write_in_order(target, access.local, access.bytes);
  } else if (access.action == Action::read) {
    std::memmove(access.local, target, access.bytes);
  } else {
    const std::atomic_ref word(*reinterpret_cast<std::uint64_t*>(target));
    std::uint64_t original = access.operand;
    if (access.action == Action::fetch_add)
      original = word.fetch_add(access.operand);
    else
      word.compare_exchange_strong(original, access.swap);
    std::memcpy(access.local, &original, sizeof(original));
  }
}

}  // namespace perftest::shm
