#pragma once

#include <cstdint>

#include "backend/verbs/setup/qp_set.h"
#include "stats/clock.h"
#include "util/progress.h"
#include "util/stop.h"

namespace perftest {

// What a loop does when it has polled `polls()` times and found nothing.
class WaitPolicy {
 public:
  // With a completion channel in `QPs` it sleeps, whatever `yields` says.
  WaitPolicy(const QpSet& lanes, const Clock& clock, const Stop& stop, const Progress& progress,
             bool yields);

  [[nodiscard]] std::uint32_t polls() const { return lanes_->events != nullptr ? 1 : 1024; }

  // Returns the time. `since` is when something last happened.
  Ticks rest(Ticks since) const;

 private:
  void sleep() const;

  const QpSet* lanes_;
  const Clock* clock_;
  const Stop* stop_;
  const Progress* progress_;
  Ticks yield_after_;
};

}  // namespace perftest
