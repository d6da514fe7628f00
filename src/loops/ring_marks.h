#pragma once

#include <endian.h>

#include <atomic>
#include <cstdint>
#include <optional>

#include "loops/pattern.h"
#include "loops/traffic.h"

namespace perftest {

// How the two sides of a latency test tell the messages of a ring apart.
class RingMarks {
 public:
  explicit RingMarks(const StreamConfig& round)
      : ring_(round.ring), bytes_(round.message.bytes), round_(round.number << number_bits) {}

  // A plain write ends in its lap's mark, as the last byte lands last.
  void mark(std::uint64_t start, std::uint64_t number) const {
    last_byte(start, number).store(mark_of(number), std::memory_order_relaxed);
  }
  [[nodiscard]] bool has_landed(std::uint64_t start, std::uint64_t number) const {
    return last_byte(start, number).load(std::memory_order_acquire) == mark_of(number);
  }
  // Throws if what is there is the mark of neither this lap nor the last.
  void check(std::uint64_t start, MessageName name) const {
    const std::uint8_t found = last_byte(start, name.sequence).load(std::memory_order_acquire);
    const std::uint8_t earlier =
        name.sequence < ring_.slots ? std::uint8_t{0} : mark_of(name.sequence - ring_.slots);
    if (found != earlier && found != mark_of(name.sequence))
      fail_check(name, "its last byte", mark_of(name.sequence), found);
  }
  void clear(std::uint64_t start) const {
    for (std::uint32_t slot = 0; slot < ring_.slots; ++slot) last_byte(start, slot).store(0);
  }

  // Immediate data has the round's low bits, and the number's.
  [[nodiscard]] std::uint32_t immediate_for(std::uint64_t number) const {
    return round_ | static_cast<std::uint32_t>(number & number_mask);
  }
  // The latest before `next` that fits. Nothing for another round's.
  [[nodiscard]] std::optional<std::uint64_t> number_in(const ibv_wc& arrival,
                                                       std::uint64_t next) const {
    const std::uint32_t immediate = be32toh(arrival.imm_data);
    if ((immediate & ~number_mask) != round_) return std::nullopt;
    return next - 1 - ((next - 1 - immediate) & number_mask);
  }

 private:
  static constexpr unsigned number_bits = 28;
  static constexpr std::uint32_t number_mask = (1U << number_bits) - 1;

  [[nodiscard]] std::uint8_t mark_of(std::uint64_t number) const {
    return static_cast<std::uint8_t>(1 + (number / ring_.slots % 255));
  }
  [[nodiscard]] std::atomic_ref<std::uint8_t> last_byte(std::uint64_t start,
                                                        std::uint64_t number) const {
    return std::atomic_ref(*pointer_to<std::uint8_t>(start + ring_.offset_of(number) + bytes_ - 1));
  }

  SlotRing ring_;
  std::uint32_t bytes_;
  std::uint32_t round_;
};

}  // namespace perftest
