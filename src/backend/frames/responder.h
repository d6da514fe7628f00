#pragma once

#include <optional>
#include <vector>

#include "backend/frames/wire.h"

namespace perftest {

// The server's side of a ping-pong of frames: an Exchange that waits by itself. It answers on the
// flow that the ping came in on, with the ping's own tag.
class Responder {
 public:
  static constexpr bool can_lose = true;

  Responder(const LoopContext& context, const StreamConfig& round);

  void send();
  [[nodiscard]] bool answered();
  [[nodiscard]] bool sent() const;
  [[nodiscard]] bool in_sequence() const { return in_sequence_; }
  [[nodiscard]] Wait await(Ticks& sent_at, Ticks slowest);
  // Its samples span the way back on one flow and the way out on the next, so no flow has them.
  void sampled(Ticks /*gap*/) {}

  // After the loop. Only a client has anything to conclude.
  static void conclude() {}
  void finish() const;
  void add_to(SideCounts& side_counts) const;
  [[nodiscard]] std::vector<FlowResult> flows(const Measurement& row) const;

 private:
  [[nodiscard]] bool follows_last(const ClassifiedFrame& ping) const;
  // How long a silence from now shows that the run is over, if any does.
  [[nodiscard]] std::optional<Duration> final_silence(Ticks now) const;

  LoopContext context_;
  StreamConfig round_;
  Inbox* inbox_;
  Outbox* outbox_;
  RxState rx_state_;
  Ticks listening_since_;
  ClassifiedFrame ping_;
  ibv_wc arrival_{};
  bool in_sequence_ = false;
  bool awaits_pause_ = false;
  std::optional<Ticks> began_at_;
};

}  // namespace perftest
