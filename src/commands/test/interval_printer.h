#pragma once

#include <cstdint>
#include <vector>

#include "commands/test/monitor_thread.h"

namespace perftest {

// Prints the lines of --interval among the table's rows, or on stderr if stdout has no table.
class IntervalPrinter {
 public:
  explicit IntervalPrinter(Plan plan);

  void follow(const LiveStats& live_stats);
  void leave();

 private:
  void print_line(const LiveStats& live_stats, double seconds);

  Plan plan_;
  bool has_followed_ = false;
  double seconds_ = 0;
  std::uint64_t messages_ = 0;
  std::vector<std::uint64_t> counts_;
  MonitorThread monitor_;
};

}  // namespace perftest
