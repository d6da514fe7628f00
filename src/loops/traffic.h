#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "loops/idle.h"
#include "loops/posters.h"
#include "loops/receives.h"
#include "loops/slot_receives.h"
#include "result/measurement.h"
#include "stats/live_histogram.h"
#include "stats/series.h"
#include "util/progress.h"
#include "util/stop.h"

namespace perftest {

class Wire;

// For a timed round, which has no count.
inline constexpr std::uint64_t no_limit = std::uint64_t{1} << 62U;

// What a loop works with. All of it outlives the loop.
struct LoopContext {
  const QpSet* lanes = nullptr;
  Receives* receives = nullptr;  // null on a side that posts none
  const Clock* clock = nullptr;
  const WaitPolicy* idle = nullptr;
  const Stop* stop = nullptr;
  Progress* progress = nullptr;
  Wire* wire = nullptr;                   // in the raw Ethernet tools
  SlotReceives* slot_receives = nullptr;  // with rings, in place of `receives`
  Series* series = nullptr;
  LiveHistogram* live = nullptr;               // with --interval
  CompletionTimestamps* timestamps = nullptr;  // with --timestamps adapter
};

// One side's part in measuring one size.
struct StreamConfig {
  Role role;
  Message message;
  bool reliable = true;
  std::uint64_t iterations = 0;  // for each QP; 0 if timed
  std::optional<Timing> timing;

  // Bandwidth only.
  bool bidirectional = false;
  std::uint32_t send_depth = 1;
  ListShape list;
  std::uint32_t poll_batch = Queues::poll_batch;
  std::optional<Pace> pace;        // to be kept in software
  std::uint32_t credit_depth = 0;  // this side's receive depth, where there are credits
  bool per_port = false;
  bool endless = false;  // `timing` is one period of many
  bool is_paced = false;
  bool tests_overload = false;
  // These four are for an unreliable stream between our own ends.
  bool reports_arrivals = false;
  bool watches_writes = false;
  std::uint64_t receive_window = no_limit;  // The receive credits that this side gives.
  Duration timeout{};

  // How long the last message may take to cross, even at 10 MiB/s.
  [[nodiscard]] Duration straggler_time() const {
    return std::chrono::milliseconds(250 + (message.bytes / 10'000));
  }

  // Latency only.
  std::uint64_t added_warm_up = 0;
  std::uint64_t left_out = 0;
  bool keeps_samples = false;
  bool has_gpu = false;  // on either side, so pings bear no numbers
  Duration gap{};
  std::optional<double> load;  // requests a second
  Arrivals arrivals = Arrivals::fixed;
  double load_phase = 0;

  bool drains = false;  // another round follows, so a timed one leaves nothing in flight
  // With rings.
  SlotRing ring;
  bool verifies = false;
  std::uint32_t number = 0;    // the same on both sides
  std::uint32_t first_qp = 0;  // among all the threads'

  // For a `Pattern`.
  [[nodiscard]] std::uint64_t stream_of(std::uint32_t lane, Side initiator) const {
    return (std::uint64_t{number} << 24U) | ((first_qp + lane) << 1U) |
           static_cast<unsigned>(initiator);
  }
};

// A round's timed loop. Making it posts the first receives; each half returns early on a stop.
class Loop {
 public:
  Loop() = default;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  virtual ~Loop() = default;

  // Until this side has sent all that it sends unprompted. It begins at `start`.
  virtual void lead(Ticks start) = 0;
  // Then, for each thread, how many that was.
  [[nodiscard]] virtual std::vector<std::uint64_t> sent_by_each() const {
    return {side_counts().sent.value_or(Count{}).total};
  }
  // Until the peer has, too.
  virtual void follow() = 0;

  // For a round that repeats: before `lead` and `follow` run again; whether the peer's frames have
  // said that it is over; and at a good end.
  virtual void next_period() {}
  [[nodiscard]] virtual bool has_ended() const { return false; }
  virtual void wind_up() {}

  // What has been measured so far, also after a stop or a failure.
  [[nodiscard]] virtual SideCounts side_counts() const = 0;
  // It may be asked for once.
  [[nodiscard]] virtual std::optional<Measurement> row(const SideCounts& local,
                                                       const SideCounts& remote) = 0;
};

[[nodiscard]] std::unique_ptr<Loop> bandwidth_traffic(const LoopContext& context,
                                                      const StreamConfig& round);
[[nodiscard]] std::unique_ptr<Loop> latency_traffic(const LoopContext& context,
                                                    const StreamConfig& round);

// With rings: a stream whose data is checked, and either side of a latency test.
[[nodiscard]] std::unique_ptr<Loop> checked_traffic(const LoopContext& context,
                                                    const StreamConfig& round);
[[nodiscard]] std::unique_ptr<Loop> request_traffic(const LoopContext& context,
                                                    const StreamConfig& round);
[[nodiscard]] std::unique_ptr<Loop> echo_traffic(const LoopContext& context,
                                                 const StreamConfig& round);

// How the wait for an answer ended.
enum class Wait : std::uint8_t { answered, lost, over };

}  // namespace perftest
