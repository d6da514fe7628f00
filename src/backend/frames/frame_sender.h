#pragma once

#include <cstdint>
#include <optional>

#include "backend/frames/wire.h"
#include "loops/delivery_watch.h"
#include "loops/pacer.h"
#include "stats/rate_meter.h"

namespace perftest {

// The sending half of a stream of frames, for a `Pump`.
class FrameSender {
 public:
  FrameSender(const LoopContext& context, const StreamConfig& round);

  void begin();
  bool step();
  void idle(Ticks now);
  void next_period();
  // Sends the closing frames of a run that has no end of its own.
  void wind_up();
  [[nodiscard]] bool finished() const { return finished_; }

  [[nodiscard]] Count count(Ticks origin) const;
  [[nodiscard]] std::uint64_t sent_on(std::uint32_t flow) const;

 private:
  void start_run();
  void observe(Ticks now);
  void close_stream();
  bool fill();
  bool conclude();
  [[nodiscard]] std::uint64_t due_at(Ticks now);

  LoopContext context_;
  StreamConfig round_;
  Outbox* outbox_;
  RateMeter meter_;
  std::optional<Pacer> pacer_;
  std::optional<DeliveryWatch> delivery_;
  StreamKind kind_;
  std::optional<Ticks> closing_since_;  // Set while the closing frames are spread out.
  FlowSchedule flow_schedule_;
  bool warms_up_;
  std::uint64_t next_ = 0;
  std::uint64_t end_;
  std::uint64_t before_run_ = 0;  // frames of the warm-up, and of earlier rounds
  std::optional<Ticks> drains_since_;
  bool finished_ = false;
};

}  // namespace perftest
