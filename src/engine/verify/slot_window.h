#pragma once

#include <cstdint>
#include <vector>

namespace perftest {

// Which of one QP's messages are finished with, where they may finish in any order.
class SlotWindow {
 public:
  explicit SlotWindow(std::uint32_t slots) : is_done_(slots) {}

  // All the messages before this one are finished with.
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

}  // namespace perftest
