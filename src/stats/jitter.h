#pragma once

#include <cstdint>
#include <cstdlib>

namespace perftest {

// The interarrival jitter of RFC 3550, section 6.4.1: a running mean, with a gain of 1/16, of how
// much each transit time differs from the one before. The unit is the caller's.
class Jitter {
 public:
  // The two clocks may differ by any constant, and may wrap at 2^32.
  void begin(std::uint32_t sent, std::uint32_t arrived) {
    sent_ = sent;
    transit_ = arrived - sent;
  }
  // The frames of a batch share a send time but leave one by one, so only the first one counts.
  void add(std::uint32_t sent, std::uint32_t arrived) {
    if (sent == sent_) return;
    add_change(static_cast<std::int32_t>(arrived - sent - transit_));
    begin(sent, arrived);
  }
  void add_change(std::int64_t change) {
    sixteenths_ += static_cast<std::uint64_t>(std::abs(change)) - (sixteenths_ >> 4U);
  }

  [[nodiscard]] std::uint32_t last_sent() const { return sent_; }
  [[nodiscard]] double value() const { return static_cast<double>(sixteenths_) / 16; }

 private:
  std::uint64_t sixteenths_ = 0;
  std::uint32_t sent_ = 0;
  std::uint32_t transit_ = 0;
};

}  // namespace perftest
