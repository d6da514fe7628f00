#pragma once

#include "commands/test/monitor_thread.h"
#include "output/table/progress_line.h"

namespace perftest {

// Draws a run's progress on stderr.
class ProgressBar {
 public:
  [[nodiscard]] static bool is_wanted();

  explicit ProgressBar(Plan plan);

  // With no spare CPU, nothing is drawn.
  void follow(const LiveStats& live_stats);
  void erase();

 private:
  void draw(const LiveStats& live_stats, double seconds);

  Plan plan_;
  Instant made_at_ = steady_now();
  std::uint64_t messages_before_ = 0;
  ProgressReading shown_;
  double waited_ = 0;  // A raw server waited this many seconds for its first frame.
  double counted_at_ = 0;
  bool is_drawn_ = false;
  MonitorThread monitor_;
};

}  // namespace perftest
