#pragma once

#include <memory>
#include <vector>

#include "loops/traffic.h"
#include "run/hand.h"
#include "run/watchdog.h"

namespace perftest {

struct Teammate {
  Hand* hand;
  std::unique_ptr<Traffic> traffic;
};

// The threads' loops as one: they start together, and their tallies and rows are merged.
[[nodiscard]] std::unique_ptr<Traffic> team_traffic(std::vector<Teammate> team, const Plan& plan,
                                                    const Clock& clock, Watchdog& watchdog);

}  // namespace perftest
