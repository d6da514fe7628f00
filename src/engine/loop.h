#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <optional>
#include <vector>

#include "engine/wait_policy.h"
#include "result/measurement.h"
#include "stats/clock.h"
#include "stats/live_histogram.h"
#include "stats/series.h"
#include "util/progress.h"
#include "util/stop.h"

namespace perftest {

// What a loop uses of its thread. All of it outlives the loop.
struct LoopContext {
  const Clock* clock = nullptr;
  const WaitPolicy* wait = nullptr;
  const Stop* stop = nullptr;
  Progress* progress = nullptr;
  Series* series = nullptr;
  LiveHistogram* live = nullptr;  // This is set with --interval.
};

// One side's timed loop for one round. Making it posts the first receives. `run` and `drain` return
// early when the stop is raised.
class Loop : boost::noncopyable {
 public:
  virtual ~Loop() = default;

  // Starts at `start`, and returns when this side has sent all that it sends unprompted.
  virtual void run(Ticks start) = 0;
  // How many messages each thread sent in `run`.
  [[nodiscard]] virtual std::vector<std::uint64_t> sent_by_thread() const {
    return {counts().sent.value_or(Count{}).total};
  }
  // Returns when the peer's messages have ended too.
  virtual void drain() = 0;

  // In an endless round, this comes between one period's `drain` and the next one's `run`.
  virtual void next_period() {}
  // True once the peer's own frames have said that an endless round is over.
  [[nodiscard]] virtual bool has_ended() const { return false; }
  // Ends the traffic cleanly after the user has stopped an endless run.
  virtual void finish() {}

  // What has been counted so far, also after a stop or a failure.
  [[nodiscard]] virtual SideCounts counts() const = 0;
  // The samples move into the result, so this can be called once for each round or period.
  [[nodiscard]] virtual std::optional<Measurement> measurement(const SideCounts& local,
                                                               const SideCounts& remote) = 0;
};

}  // namespace perftest
