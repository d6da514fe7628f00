#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "result/measurement.h"
#include "run/local_host.h"
#include "workload/plan.h"

namespace perftest {

// Finds how many of an unreliable round's messages reached this side, and were dropped because it
// was not ready for them.
class ReceiverDrops {
 public:
  ReceiverDrops(const Plan& plan, const LocalHost& local_host);

  void begin_round();
  // Returns the number dropped, or nothing if that cannot be known.
  [[nodiscard]] std::optional<std::uint64_t> in(const SideCounts& own);
  // In a search, returns what the interface dropped. That may be other traffic, so it excuses no
  // loss.
  [[nodiscard]] std::uint64_t by_interface() const;

 private:
  [[nodiscard]] std::uint64_t adapters_count() const;

  const Plan* plan_;
  std::vector<std::string> port_folders_;  // Only adapters that count such drops are listed.
  std::uint64_t before_ = 0;
  std::optional<std::string> interface_;
  std::uint64_t interface_before_ = 0;
};

}  // namespace perftest
