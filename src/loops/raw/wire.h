#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "ethernet/reception.h"
#include "loops/raw/inbox.h"
#include "loops/raw/outbox.h"
#include "loops/traffic.h"
#include "measure/running_time.h"
#include "resources/steering.h"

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
  [[nodiscard]] Duration patience() const { return plan.control.patience.front(); }
  [[nodiscard]] Forecast forecast(TickRate rate) const;
  // Those since the last round or period ended.
  [[nodiscard]] Strays strays(std::uint64_t more_foreign = 0);
  void forget_strays(std::uint64_t more_foreign = 0) {
    earlier_strays_ = earlier_strays_ + strays(more_foreign);
  }
  // How many frames may wait for this side before any is dropped.
  [[nodiscard]] std::uint64_t receive_room() const;
  // For when frames were expected, and none came for `patience()`.
  [[nodiscard]] Error silence(bool any_came);

 private:
  [[nodiscard]] std::uint64_t ring_bytes() const;

  Strays earlier_strays_;
};

// A round of any raw Ethernet tool.
[[nodiscard]] std::unique_ptr<Traffic> raw_traffic(const Bench& bench, const Round& round);

[[nodiscard]] std::unique_ptr<Traffic> frame_stream(const Bench& bench, const Round& round);
[[nodiscard]] std::unique_ptr<Traffic> frame_ping_pong(const Bench& bench, const Round& round);
[[nodiscard]] std::unique_ptr<Traffic> frame_requests(const Bench& bench, const Round& round);
[[nodiscard]] std::unique_ptr<Traffic> timed_bursts(const Bench& bench, const Round& round);
[[nodiscard]] std::unique_ptr<Traffic> rule_creation(const Bench& bench, const Round& round);

// Polls with `happened` until it is true. False at a stop, or at the deadline: that is judged by a
// time read before the last polls, and less our own pauses, so being descheduled misses nothing.
bool spin_until(const Bench& bench, Ticks since, Ticks deadline, const auto& happened) {
  std::optional<RunningTime> running;
  for (Ticks now = since;; now = bench.idle->rest(since)) {
    for (std::uint32_t polls = bench.idle->polls(); polls != 0; --polls)
      if (happened()) return true;
    if (!running) running.emplace(bench.clock->rate());
    if (bench.stop->raised() || running->at(now) >= deadline) return false;
  }
}

// Until the outbox has room on the first QP, or is empty. False at a stop.
[[nodiscard]] bool await_room(const Bench& bench);
void await_departure(const Bench& bench);

}  // namespace perftest
