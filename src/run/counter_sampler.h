#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/counters.h"
#include "result/measurement.h"
#include "run/local_host.h"
#include "run/watchdog.h"
#include "workload/plan.h"

namespace perftest {

// Samples --cpu_util and --report-counters during a round, never from inside its loop.
class CounterSampler : boost::noncopyable {
 public:
  // Throws if a counter cannot be read.
  CounterSampler(const Plan& plan, const LocalHost& local_host, Watchdog& watchdog);
  ~CounterSampler() { watchdog_->set_periodic_task({}); }

  // Call this just before the traffic starts.
  void begin();
  // Adds the changes since `begin`, or since the last row.
  void add_to(Measurement& row);

 private:
  // This runs on the watchdog's thread.
  Deadline sample_cpus();
  [[nodiscard]] std::vector<std::uint64_t> read_sums() const;

  const Plan* plan_;
  Watchdog* watchdog_;
  std::set<std::string> folders_;  // There is one for each port in use.
  std::vector<std::uint64_t> counters_;
  std::optional<Instant> began_at_;
  std::optional<CpuTimes> opening_;
  std::optional<CpuTimes> closing_;
};

}  // namespace perftest
