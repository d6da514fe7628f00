#pragma once

#include <cstdint>
#include <optional>

#include "backend/frames/rx_queue.h"
#include "backend/frames/rx_state.h"
#include "backend/frames/steering.h"
#include "backend/frames/tx_queue.h"
#include "engine/loop.h"
#include "engine/stream_config.h"

namespace perftest {

// One thread's raw packet QPs. Its receives are posted and its rules are in place once it is made.
class FramePort {
 public:
  FramePort(const QpSet& qp_set, const StreamPlan& whole, TickRate rate);

  const StreamPlan& plan;
  const RawPlan& raw;
  RawPort& device_port;
  VerbsQueue queue;
  std::optional<RxQueue> rx;
  std::optional<TxQueue> tx;
  Steering steering;

  void begin_round(const LoopContext& context, const StreamConfig& config);

  // With no control connection, each loop keeps its own watch for silence.
  [[nodiscard]] Duration timeout() const { return timeout_; }
  // A server waits for its client without a deadline, but not for the next size or repeat. The
  // client pauses before that, so this much is allowed on top of `timeout()`.
  [[nodiscard]] std::optional<Duration> pause_before(const StreamConfig& config) const {
    if (config.number == 1 || plan.workload.endless) return std::nullopt;
    return 2 * raw_straggler_time;
  }
  // The error for when frames were expected, and none came for `timeout()`.
  [[nodiscard]] Error silence(bool any_came);
  [[nodiscard]] RxConfig rx_config() const;
  // How many frames may wait for this side before any is dropped.
  [[nodiscard]] std::uint64_t receive_room() const;
  [[nodiscard]] bool is_link_up() const;

  // Waits until the first QP has room for a frame. False at a stop.
  [[nodiscard]] bool await_room();
  // Waits until every frame has completed.
  void await_departure();
  // A server's frames carry the pattern of --verify if its client's do.
  void follow_peers_patterns() {
    if (rx->has_seen_patterns()) [[unlikely]]
      tx->add_patterns();
  }

  // Says where each flow arrived, of those that `counts` shows to have received anything.
  void add_places(SideCounts& counts) const;

  // The frames that were no part of the figures, since the round or the period began.
  [[nodiscard]] Strays strays(std::uint64_t more_foreign = 0);
  void forget_strays(std::uint64_t more_foreign = 0) {
    earlier_strays_ = earlier_strays_ + strays(more_foreign);
  }

 private:
  bool await_tx(const auto& is_ready);

  LoopContext context_;
  Duration timeout_{};
  std::uint32_t size_bytes_ = 0;
  std::uint32_t first_qp_ = 0;
  std::optional<std::uint64_t> ring_room_;
  Strays earlier_strays_;
};

}  // namespace perftest
