#pragma once

#include <cstdint>
#include <optional>

#include "backend/frames/flow_stats.h"
#include "engine/latency/ping_pong_loop.h"

namespace perftest {

// The client's side of a ping-pong of frames. It is a `SelfTimedExchange`.
class Pinger {
 public:
  static constexpr bool is_ping_pong = true;

  Pinger(FramePort& port, const LoopContext& context, const StreamConfig& config);

  void send();
  [[nodiscard]] bool answered();
  [[nodiscard]] bool sent() const;
  [[nodiscard]] bool in_sequence() const { return gives_sample_; }
  [[nodiscard]] Answer await(Ticks& sent_at, Ticks slowest);
  void sampled(Ticks sample) { flow_stats_.sample(answered_, sample); }

  // It takes late answers and probes slow flows, while the peer still answers.
  void after_run();
  // It tells the server that a timed round is over.
  void after_drain();
  void add_to(SideCounts& counts) const;
  void add_to(Measurement& result, const SideCounts& local, const SideCounts& remote) const;

 private:
  [[nodiscard]] std::uint64_t end() const { return awaited_.warm_up ? first_ : next_; }
  [[nodiscard]] Answer open(Ticks& sent_at);
  [[nodiscard]] bool is_answer(const ClassifiedFrame& seen);
  [[nodiscard]] Answer lose();
  void send_next(bool has_paused);
  [[nodiscard]] bool wants_reprobe() const;
  void reprobe();
  void post(const Tag& tag);
  void record_answer();

  FramePort* port_;
  LoopContext context_;
  StreamConfig config_;
  RxQueue* rx_;
  TxQueue* tx_;
  FlowSchedule flow_schedule_;
  FlowStats flow_stats_;
  std::optional<LossTimer> loss_timer_;
  std::optional<Handshake> handshake_;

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
  RecvDone arrival_;
  bool has_unrecorded_answer_ = false;
};

}  // namespace perftest
