#pragma once

#include <cstdint>
#include <cstring>

#include "backend/verbs/setup/staging.h"
#include "loops/pattern.h"
#include "loops/slot_poster.h"
#include "loops/traffic.h"

namespace perftest {

// A message goes from its slot to the same slot of the peer. Atomics all act on the first word,
// which so counts them: each returns its own number.
[[nodiscard]] inline Transfer transfer_for(const QpContext& lane, const StreamConfig& round,
                                           std::uint64_t number) {
  const Operation operation = round.message.operation;
  const std::uint64_t offset = round.ring.offset_of(number);
  return {.label = number,
          .local = lane.send_buf + offset,
          .remote = lane.remote + (is_atomic(operation) ? 0 : offset),
          .bytes = round.message.bytes,
          .operand = operation == Operation::compare_swap ? number : 1,
          .swap = number + 1};
}

// What a read or an atomic has brought.
inline void check_fetched(const QpContext& lane, const StreamConfig& round, MessageName name,
                          const Pattern& pattern) {
  const std::byte* const slot =
      read_from(lane, lane.send_buf + round.ring.offset_of(name.sequence), round.message.bytes);
  if (!is_atomic(round.message.operation)) {
    check_content(name, pattern, slot, round.message.bytes);
    return;
  }
  std::uint64_t returned = 0;
  std::memcpy(&returned, slot, sizeof(returned));
  if (returned != name.sequence) fail_check(name, "the value returned", name.sequence, returned);
}

}  // namespace perftest
