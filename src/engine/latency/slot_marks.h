#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>

#include "engine/stream_config.h"
#include "engine/verify/pattern.h"
#include "util/mapping.h"

namespace perftest {

// How the two ends of a request loop tell its messages apart. `start` is a buffer's address.
class SlotMarks {
 public:
  explicit SlotMarks(const StreamConfig& config)
      : addresses_(config.addresses),
        bytes_(config.message.bytes),
        round_(config.number << number_bits) {}

  // A plain write ends with a mark of its lap through the buffer, because the last byte arrives
  // last.
  void mark(std::uint64_t start, std::uint64_t number) const {
    last_byte(start, number).store(mark_of(number), std::memory_order_relaxed);
  }
  [[nodiscard]] bool has_arrived(std::uint64_t start, std::uint64_t number) const {
    return last_byte(start, number).load(std::memory_order_acquire) == mark_of(number);
  }
  // Throws if the byte is the mark of neither this lap nor the last.
  void check(std::uint64_t start, MessageName name) const {
    const std::uint8_t found = last_byte(start, name.sequence).load(std::memory_order_acquire);
    const std::uint8_t earlier = name.sequence < addresses_.places
                                     ? std::uint8_t{0}
                                     : mark_of(name.sequence - addresses_.places);
    if (found != earlier && found != mark_of(name.sequence))
      fail_check(name, "its last byte", mark_of(name.sequence), found);
  }
  void clear(std::uint64_t start) const {
    for (std::uint64_t place = 0; place < addresses_.places; ++place)
      last_byte(start, place).store(0, std::memory_order_relaxed);
  }

  // Immediate data holds the low bits of the round and of the number.
  [[nodiscard]] std::uint32_t immediate_for(std::uint64_t number) const {
    return round_ | static_cast<std::uint32_t>(number & number_mask);
  }
  // The latest number before `next` that fits. Nothing for a message of another round.
  [[nodiscard]] std::optional<std::uint64_t> number_in(std::uint32_t immediate,
                                                       std::uint64_t next) const {
    if ((immediate & ~number_mask) != round_) return std::nullopt;
    return next - 1 - ((next - 1 - immediate) & number_mask);
  }
  // The number of a message that is near `expected`, on either side of it.
  [[nodiscard]] static std::uint64_t number_near(std::uint32_t immediate, std::uint64_t expected) {
    constexpr std::uint64_t half = number_mask / 2;
    const std::uint64_t least = expected - std::min(expected, half);
    return least + ((immediate - least) & number_mask);
  }

 private:
  static constexpr unsigned number_bits = 28;
  static constexpr std::uint32_t number_mask = (1U << number_bits) - 1;

  [[nodiscard]] std::uint8_t mark_of(std::uint64_t number) const {
    return static_cast<std::uint8_t>(1 + (number / addresses_.places % 255));
  }
  [[nodiscard]] std::atomic_ref<std::uint8_t> last_byte(std::uint64_t start,
                                                        std::uint64_t number) const {
    return std::atomic_ref(
        *pointer_to<std::uint8_t>(start + addresses_.offset_of(number) + bytes_ - 1));
  }

  AddressPattern addresses_;
  std::uint32_t bytes_;
  std::uint32_t round_;
};

}  // namespace perftest
