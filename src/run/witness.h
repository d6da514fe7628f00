#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "host/sysfs.h"
#include "measure/conditions.h"
#include "run/station.h"

namespace perftest {

// Gathers this end's conditions, around the loops and never within them.
class Witness {
 public:
  Witness(const Plan& plan, const Station& station);

  // On the loop's thread.
  void loop_begins();
  void loop_ended();
  void stream_ended(const Tally& tally, const Pulse& pulse);

  // For an endless run, which has no pause to read the counters in. The loop's figures start anew.
  [[nodiscard]] Conditions end_period();
  // With the counters' changes until now.
  [[nodiscard]] Conditions conditions() const;

 private:
  [[nodiscard]] Counters counters() const;

  const Plan* plan_;
  PortFolders folders_;
  std::optional<std::string> interface_;
  Counters at_first_;
  Conditions conditions_;
  Instant began_at_;
  Duration ran_before_{};
};

}  // namespace perftest
