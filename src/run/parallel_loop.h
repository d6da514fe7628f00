#pragma once

#include <memory>
#include <vector>

#include "engine/loop.h"
#include "run/pinned_thread.h"
#include "run/watchdog.h"

namespace perftest {

struct ThreadLoop {
  PinnedThread* thread;
  std::unique_ptr<Loop> loop;
};

// Combines the threads' loops into one. They start together, and their counts and rows are merged.
[[nodiscard]] std::unique_ptr<Loop> parallel_loop(std::vector<ThreadLoop> loops,
                                                  const StreamPlan& plan, const Clock& clock,
                                                  Watchdog& watchdog);

}  // namespace perftest
