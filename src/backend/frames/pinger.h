#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/frames/request_book.h"

namespace perftest {

// The client's side of a ping-pong of frames: an Exchange that waits by itself.
class Pinger {
 public:
  static constexpr bool can_lose = true;

  Pinger(const LoopContext& context, const StreamConfig& round);

  void send();
  [[nodiscard]] bool answered();
  [[nodiscard]] bool sent() const;
  [[nodiscard]] bool in_sequence() const { return gives_sample_; }
  [[nodiscard]] Wait await(Ticks& sent_at, Ticks slowest);
  void sampled(Ticks gap) { book_.sample(answered_, gap); }

  // After the loop, while the peer still answers: it takes late answers and probes slow flows.
  void conclude();
  // After the peer has been told that the loop has ended.
  void finish();
  void add_to(SideCounts& side_counts) const;
  [[nodiscard]] std::vector<FlowResult> flows(const Measurement& row) const {
    return book_.flows(first_, end(), row.latency);
  }

 private:
  [[nodiscard]] std::uint64_t end() const { return awaited_.warm_up ? first_ : next_; }
  [[nodiscard]] Wait open(Ticks& sent_at);
  [[nodiscard]] bool is_answer(const ClassifiedFrame& seen);
  [[nodiscard]] Wait lose();
  void send_next(bool has_paused);
  [[nodiscard]] bool wants_reprobe() const;
  void reprobe();
  void post(const Tag& tag);
  void keep_books();

  LoopContext context_;
  StreamConfig round_;
  Inbox* inbox_;
  Outbox* outbox_;
  FlowSchedule flow_schedule_;
  FlowStats book_;
  std::optional<Contact> contact_;

  std::uint64_t first_ = 0;
  std::uint64_t next_ = 0;
  std::uint64_t warm_up_left_;
  std::uint64_t left_;
  Tag awaited_;
  bool is_awaiting_ = false;
  std::uint64_t answered_ = 0;
  bool gives_sample_ = true;

  bool after_loss_ = false;
  bool has_reprobed_ = false;
  Ticks silent_since_;
  ibv_wc arrival_{};
  bool has_books_to_keep_ = false;
};

}  // namespace perftest
