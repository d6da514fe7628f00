#pragma once

#include <cstdint>
#include <vector>

#include "commands/onlooker.h"

namespace perftest {

// The lines of --interval. They go among the table's rows, or to stderr where stdout has no table.
class IntervalPrinter {
 public:
  explicit IntervalPrinter(Plan plan);

  void follow(const Lookout& lookout);
  void leave() { onlooker_.leave(); }

 private:
  void print_line(const Lookout& lookout, double seconds);

  Plan plan_;
  double seconds_ = 0;
  std::uint64_t messages_ = 0;
  std::vector<std::uint64_t> counts_;
  Onlooker onlooker_;
};

}  // namespace perftest
