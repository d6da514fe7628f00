#pragma once

#include <cstdint>
#include <span>

#include "engine/stream_config.h"
#include "engine/verify/pattern.h"

namespace perftest {

// The place and the content of each message, in a round where each has a slot of its own.
class NumberedMessages {
 public:
  NumberedMessages(const StreamConfig& config, std::span<const QpBuffers> buffers)
      : buffers_(buffers),
        shape_(config.message),
        addresses_(config.addresses),
        words_(config.walks_buffer ? config.addresses : AddressPattern{}),
        round_(config.number),
        first_qp_(config.first_qp) {}

  [[nodiscard]] const QpBuffers& buffers(std::uint32_t qp) const { return buffers_[qp]; }
  [[nodiscard]] std::uint64_t sent_from(std::uint32_t qp, std::uint64_t number) const {
    return buffers_[qp].send + addresses_.offset_of(number);
  }
  // Where the peer's write arrives, or its read finds the message.
  [[nodiscard]] std::uint64_t received_at(std::uint32_t qp, std::uint64_t number) const {
    return buffers_[qp].recv + addresses_.offset_of(number);
  }

  // A message goes from its slot to the same slot of the peer. An atomic counts up one of
  // `words()`, so it returns how many came to that word before it.
  [[nodiscard]] SendOp op_of(std::uint32_t qp, std::uint64_t number) const;

  // The target words of atomics. There is only one, unless --buffer-size spreads them.
  [[nodiscard]] const AddressPattern& words() const { return words_; }

  [[nodiscard]] MessageName name_of(std::uint32_t qp, std::uint64_t number) const {
    return {.channel = first_qp_ + qp, .sequence = number};
  }
  // No two rounds, QPs or directions share their patterns.
  [[nodiscard]] Pattern pattern_of(std::uint32_t qp, Side initiator, std::uint64_t number) const {
    return {(std::uint64_t{round_} << 24U) | ((first_qp_ + qp) << 1U) |
                (initiator == Side::server ? 1U : 0U),
            number};
  }

  // Overwrites so many bytes with a value that no read or atomic will bring.
  void blank_for_fetch(std::uint32_t qp, std::uint64_t address, std::uint64_t bytes) const;
  // Checks what a read or an atomic has brought.
  void check_fetched(std::uint32_t qp, std::uint64_t number, const Pattern& pattern) const;

 private:
  std::span<const QpBuffers> buffers_;
  MessageShape shape_;
  AddressPattern addresses_;
  AddressPattern words_;
  std::uint32_t round_;
  std::uint32_t first_qp_;
};

// The immediate data of a verified stream's message, whose place in the order may not identify it.
struct MessageNumber {
  static constexpr std::uint32_t rounds = 4;

  std::uint32_t qp = 0;
  std::uint32_t round = 0;  // Only this modulo `rounds` is carried.
  std::uint16_t low_bits = 0;

  [[nodiscard]] std::uint32_t packed() const {
    return (qp << 18U) | (round % rounds << 16U) | low_bits;
  }
  [[nodiscard]] static MessageNumber in(std::uint32_t packed) {
    return {packed >> 18U, (packed >> 16U) % rounds, static_cast<std::uint16_t>(packed)};
  }
};

}  // namespace perftest
