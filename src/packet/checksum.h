#pragma once

#include <cstddef>
#include <cstdint>

#include "packet/bytes.h"

namespace perftest {

// The Internet checksum (RFC 1071). A copy taken part-way can be finished with the few words that
// differ from frame to frame.
class Checksum {
 public:
  // Adds the value as two 16-bit words.
  void add(std::uint32_t words) { sum_ += words; }

  // The bytes must start at an even offset. Only the last span added may have an odd length.
  void add(ConstBytes bytes) {
    for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) sum_ += read16(bytes, at);
    if (bytes.size() % 2 == 1) sum_ += std::uint32_t{bytes.back()} << 8U;
  }

  [[nodiscard]] std::uint64_t unfolded() const { return sum_; }
  [[nodiscard]] std::uint16_t value() const {
    std::uint64_t sum = sum_;
    while (sum > 0xffff) sum = (sum & 0xffffU) + (sum >> 16U);
    return static_cast<std::uint16_t>(~sum);
  }

 private:
  std::uint64_t sum_ = 0;
};

}  // namespace perftest
