#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "backend/frames/inbox.h"
#include "backend/frames/outbox.h"
#include "backend/frames/rx_state.h"
#include "backend/frames/steering.h"
#include "loops/traffic.h"
#include "stats/running_time.h"

namespace perftest {

// What a raw Ethernet loop works with, beside the rest of the bench. Receives are posted and rules
// are in place once it is made.
class Wire {
 public:
  Wire(const QpSet& lanes, const Plan& whole, TickRate rate);

  const Plan& plan;
  const RawPlan& raw;
  RawPort& port;
  std::optional<Inbox> inbox;
  std::optional<Outbox> outbox;
  Steering steering;

  // With no control connection, each loop keeps its own watch for silence.
  [[nodiscard]] Duration patience() const { return plan.control.progress_timeouts.front(); }
  [[nodiscard]] RxConfig rx_config(TickRate rate) const;
  // Those since the last round or period ended.
  [[nodiscard]] Strays strays(std::uint64_t more_foreign = 0);
  void forget_strays(std::uint64_t more_foreign = 0) {
    earlier_strays_ = earlier_strays_ + strays(more_foreign);
  }
  // How many frames may wait for this side before any is dropped.
  [[nodiscard]] std::uint64_t receive_room() const;
  // For when frames were expected, and none came for `timeout()`.
  [[nodiscard]] Error silence(bool any_came);

 private:
  [[nodiscard]] std::uint64_t ring_bytes() const;

  Strays earlier_strays_;
};

// A round of any raw Ethernet tool.
[[nodiscard]] std::unique_ptr<Loop> raw_traffic(const LoopContext& context,
                                                const StreamConfig& round);

[[nodiscard]] std::unique_ptr<Loop> frame_stream(const LoopContext& context,
                                                 const StreamConfig& round);
[[nodiscard]] std::unique_ptr<Loop> frame_ping_pong(const LoopContext& context,
                                                    const StreamConfig& round);
[[nodiscard]] std::unique_ptr<Loop> frame_requests(const LoopContext& context,
                                                   const StreamConfig& round);
[[nodiscard]] std::unique_ptr<Loop> timed_bursts(const LoopContext& context,
                                                 const StreamConfig& round);
[[nodiscard]] std::unique_ptr<Loop> rule_creation(const LoopContext& context,
                                                  const StreamConfig& round);

// Polls with `happened` until it is true. False at a stop, or at the deadline: that is judged by a
// time read before the last polls, and less our own pauses, so being descheduled misses nothing.
bool spin_until(const LoopContext& context, Ticks since, Ticks deadline, const auto& happened) {
  std::optional<RunningTime> running;
  for (Ticks now = since;; now = context.idle->rest(since)) {
    for (std::uint32_t polls = context.idle->polls(); polls != 0; --polls)
      if (happened()) return true;
    if (!running) running.emplace(context.clock->rate());
    if (context.stop->raised() || running->at(now) >= deadline) return false;
  }
}

// Until the outbox has room on the first QP, or is empty. False at a stop.
[[nodiscard]] bool await_room(const LoopContext& context);
void await_departure(const LoopContext& context);

}  // namespace perftest
