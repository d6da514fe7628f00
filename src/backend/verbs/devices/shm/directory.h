#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "util/mapping.h"

// What one soft0 context shows the others, at the start of its segment. A sender reads these
// records and does an adapter's work at both ends, so the target's CPU has nothing to do.
namespace perftest::shm {

// Neighbouring cache lines are fetched in pairs, so what two cores write is kept this far apart.
inline constexpr std::size_t apart = 128;

inline constexpr std::uint32_t max_objects = 1U << 15U;
inline constexpr std::uint32_t max_depth = 1U << 15U;
inline constexpr std::uint32_t max_completions = 1U << 22U;
inline constexpr std::uint32_t max_sge = 16;
inline constexpr std::uint32_t max_inline_bytes = 1024;
inline constexpr std::uint32_t max_message_bytes = 1U << 31U;
inline constexpr std::uint32_t port_mtu_bytes = 4096;

// A key or QP number combines a slot and a generation, so a stale one matches no live object.
[[nodiscard]] constexpr std::uint32_t slot_of(std::uint32_t number) { return number % max_objects; }

struct MrRecord {
  std::atomic<std::uint32_t> key;  // This is 0 while the slot is free.
  std::uint32_t pd;
  std::uint32_t access;
  // This is valid in the owner's process. It is negative if the memory cannot be shared.
  std::int32_t descriptor;
  std::uint64_t address;
  std::uint64_t bytes;

  [[nodiscard]] bool allows(std::uint32_t asked_key, std::uint32_t asked_pd,
                            std::uint32_t asked_access, std::uint64_t from,
                            std::uint64_t length) const {
    return asked_key != 0 && key.load(std::memory_order_acquire) == asked_key && pd == asked_pd &&
           (access & asked_access) == asked_access && from >= address && length <= bytes &&
           from - address <= bytes - length;
  }
};

struct alignas(apart) QpRecord {
  std::atomic<std::uint32_t> number;  // This is 0 while the slot is free.
  std::atomic<ibv_qp_state> state;
  ibv_qp_type type;
  std::uint32_t pd;
  std::uint32_t access;
  std::uint32_t qkey;
  std::uint32_t peer_number;
  std::uint32_t expected_psn;
  std::uint64_t peer_token;
  std::uint8_t rnr_timer;
  bool shares_receives;
  Extent receives;
  Extent completions;  // This locates the receive CQ.
};

// A request for the owner to copy to or from memory that cannot be shared.
struct Mailbox {
  enum Phase : std::uint32_t { vacant, claimed, asked, answered, closed };  // NOLINT: a futex word
  enum class Action : std::uint8_t { write, read, fetch_add, compare_swap };

  std::atomic<std::uint32_t> phase;
  Action action;
  bool allowed;
  std::uint32_t key;
  std::uint32_t bytes;
  std::uint64_t address;
  std::uint64_t operand;
  std::uint64_t swap;
  std::array<std::byte, std::size_t{256} * 1024> data;
};

struct Directory {
  // Increase this whenever a shared-memory layout in this folder changes.
  static constexpr std::uint64_t current_layout = 1;

  std::uint64_t layout;
  std::uint64_t token;
  // Only the owner can write this pipe, so it hangs up when the owner exits.
  std::int32_t lifeline;
  std::atomic<std::uint32_t> mr_slots_used;
  std::atomic<std::uint32_t> qp_slots_used;
  alignas(apart) std::array<MrRecord, max_objects> mrs;
  std::array<QpRecord, max_objects> qps;
  Mailbox mailbox;
};

// A context's GID encodes its address. The random token tells it apart from a process with the same
// PID on another machine.
struct NodeAddress {
  std::uint64_t token;
  std::int32_t process;
  std::int32_t segment;
};
static_assert(sizeof(NodeAddress) == sizeof(ibv_gid));

inline constexpr const char* segment_name = "perftest-ng-soft0";

}  // namespace perftest::shm
