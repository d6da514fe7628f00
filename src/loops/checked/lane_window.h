#pragma once

#include <cstdint>
#include <vector>

namespace perftest {

// Which messages of a QP's ring are done with, where they may finish in any order.
class LaneWindow {
 public:
  explicit LaneWindow(std::uint32_t slots) : is_done_(slots) {}

  // All before it are done.
  [[nodiscard]] std::uint64_t next() const { return next_; }

  [[nodiscard]] bool awaits(std::uint64_t number) const {
    return number - next_ < is_done_.size() && is_done_[number % is_done_.size()] == 0;
  }

  void finish(std::uint64_t number) {
    is_done_[number % is_done_.size()] = 1;
    for (; is_done_[next_ % is_done_.size()] != 0; ++next_) is_done_[next_ % is_done_.size()] = 0;
  }

 private:
  std::vector<std::uint8_t> is_done_;
  std::uint64_t next_ = 0;
};

// Immediate data in a checked stream: the QP, and the low bits of the round and of the number.
struct StreamNumber {
  std::uint32_t lane = 0;
  std::uint32_t round = 0;
  std::uint16_t low_bits = 0;

  [[nodiscard]] std::uint32_t packed() const {
    return (lane << 18U) | (round % 4 << 16U) | low_bits;
  }
  [[nodiscard]] static StreamNumber in(std::uint32_t packed) {
    return {packed >> 18U, (packed >> 16U) % 4, static_cast<std::uint16_t>(packed)};
  }
};

}  // namespace perftest
