#pragma once

#include <cstdint>
#include <cstdlib>

namespace perftest {

// The interarrival jitter of RFC 3550, section 6.4.1: a running mean, with a gain of 1/16, of how
// much each transit time differs from the one before. The unit is the caller's.
class Jitter {
 public:
  // Transit times may be offset by any constant, and may wrap at 2^32.
  void begin(std::uint32_t transit) { transit_ = transit; }
  void add(std::uint32_t transit) {
    add_change(static_cast<std::int32_t>(transit - transit_));
    transit_ = transit;
  }
  void add_change(std::int64_t change) {
    sixteenths_ += static_cast<std::uint64_t>(std::abs(change)) - (sixteenths_ >> 4U);
  }

  [[nodiscard]] double value() const { return static_cast<double>(sixteenths_) / 16; }

 private:
  std::uint64_t sixteenths_ = 0;
  std::uint32_t transit_ = 0;
};

}  // namespace perftest
