#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/queue.h"

namespace perftest {

// Carries credits on the data path, by writing 32-bit counters to the peer's `CounterBlock`s. It
// lasts from round to round, because a write may complete after its round.
class CounterLink {
 public:
  // The queue's `write_counter`, and a poll of its send completions that passes on each id.
  using Write = std::function<void(std::uint32_t qp, std::uint64_t id, const std::uint32_t* from,
                                   std::uint32_t counter)>;
  using Poll = std::function<void(CounterLink&)>;

  CounterLink(std::span<const QpBuffers> buffers, Write write, Poll poll);

  [[nodiscard]] std::uint32_t from_peer(std::uint32_t qp, std::uint32_t counter) const;
  void clear_from_peer(std::uint32_t counter) const;

  // The next `flush` writes an urgent value. Any other waits for `flush_all`, or for a newer value.
  void set(std::uint32_t qp, std::uint32_t counter, std::uint32_t value, bool is_urgent);
  void flush() {
    if (!urgent_.empty() || (polls_ && in_flight_[0] + in_flight_[1] > 0)) write_urgent();
  }
  void flush_all();
  // True until the counter's urgent writes have completed on every QP.
  [[nodiscard]] bool is_writing(std::uint32_t counter) const;

  // The writes share the send queue with the messages. While no sender polls that, the link does.
  void poll_by_itself(bool polls) { polls_ = polls; }
  [[nodiscard]] static bool is_own(std::uint64_t id) { return (id & own_mark) != 0; }
  void completed(std::uint64_t id, std::uint64_t times = 1);

 private:
  static constexpr std::uint64_t own_mark = std::uint64_t{1} << 31U;

  struct Counter {
    std::uint32_t value = 0;
    std::uint32_t posted = 0;
    std::uint32_t completed = 0;
    bool is_changed = false;
    bool is_urgent = false;
  };

  void write_urgent();
  [[nodiscard]] bool try_write(std::uint32_t index);

  std::span<const QpBuffers> buffers_;
  Write write_;
  Poll poll_;
  std::vector<Counter> counters_;  // Those of one QP are next to each other.
  std::vector<std::uint32_t> urgent_;
  std::array<std::uint64_t, CounterBlock::counters> in_flight_{};
  bool polls_ = true;
};

}  // namespace perftest
