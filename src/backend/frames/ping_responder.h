#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/frames/frame_port.h"
#include "engine/latency/ping_pong_loop.h"

namespace perftest {

// The server's side of a ping-pong of frames, and a `SelfTimedExchange`. It answers on the
// flow that the ping came in on, with the ping's own tag.
class PingResponder {
 public:
  static constexpr bool is_ping_pong = true;

  PingResponder(FramePort& port, const LoopContext& context, const StreamConfig& config);

  void send();
  [[nodiscard]] bool answered();
  [[nodiscard]] bool sent() const;
  [[nodiscard]] bool in_sequence() const { return in_sequence_; }
  [[nodiscard]] Answer await(Ticks& sent_at, Ticks slowest);
  // Its samples span the way back on one flow and the way out on the next, so no flow has them.
  void sampled(Ticks /*sample*/) {}

  static void after_run() {}
  void after_drain() const;
  void add_to(SideCounts& counts) const;
  void add_to(Measurement& result, const SideCounts& local, const SideCounts& remote) const;

 private:
  [[nodiscard]] bool follows_last(const ClassifiedFrame& ping) const;
  // How long a silence from now shows that the run is over, if any does.
  [[nodiscard]] std::optional<Duration> final_silence(Ticks now) const;

  FramePort* port_;
  LoopContext context_;
  StreamConfig config_;
  RxQueue* rx_;
  TxQueue* tx_;
  RxState rx_state_;
  Ticks listening_since_;
  std::vector<std::uint64_t> answers_;  // These were sent on each flow, in any warm-up too.
  ClassifiedFrame ping_;
  RecvDone arrival_;
  bool in_sequence_ = false;
  bool awaits_pause_ = false;
  std::optional<Ticks> began_at_;
};

}  // namespace perftest
