#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "stats/ticks.h"

namespace perftest {

// A count of messages at a moment.
struct Mark {
  Ticks time;
  std::uint64_t messages = 0;
};

// Finds the fastest span of at least a given length, in constant memory and constant amortised
// time. The best start for any end lies on the lower convex hull of the starts.
class PeakFinder {
 public:
  explicit PeakFinder(Ticks shortest) : shortest_(shortest) {}

  // Offers a possible start of a span. The span does not count the mark's `messages`.
  void start(Mark mark) {
    if (mark.time >= next_start_) [[unlikely]]
      add_start(mark);
  }
  // Offers a possible end of a span. The mark's `messages` have completed by then.
  void end(Mark mark) {
    if (mark.time >= next_end_) [[unlikely]]
      add_end(mark);
  }

  [[nodiscard]] double messages_per_tick() const { return best_; }

 private:
  // At most this many marks are kept per shortest span. Closer marks are skipped.
  static constexpr std::size_t marks_per_window = 8;

  class Marks {
   public:
    [[nodiscard]] std::size_t size() const { return back_ - front_; }
    [[nodiscard]] Mark operator[](std::size_t index) const {
      return marks_[(front_ + index) % marks_.size()];
    }
    // Leaving a start out can only lower the peak.
    void push_unless_full(Mark mark) {
      if (size() < marks_.size()) marks_[back_++ % marks_.size()] = mark;
    }
    void pop_front() { ++front_; }
    void pop_back() { --back_; }

   private:
    std::array<Mark, 128> marks_{};
    std::size_t front_ = 0;
    std::size_t back_ = 0;
  };

  void add_start(Mark mark);
  void add_end(Mark mark);
  void extend_hull(Mark mark);

  Ticks shortest_;
  Ticks next_start_;
  Ticks next_end_;
  Marks too_recent_;
  Marks hull_;
  double best_ = 0;
};

}  // namespace perftest
