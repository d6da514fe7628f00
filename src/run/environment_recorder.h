#pragma once

#include <boost/core/noncopyable.hpp>
#include <optional>
#include <string>

#include "host/conditions.h"
#include "run/local_host.h"

namespace perftest {

// Measures how long the calling thread is descheduled during its lifetime, and adds that to
// `progress`.
class OffCpuTimer : boost::noncopyable {
 public:
  explicit OffCpuTimer(Progress& progress);
  ~OffCpuTimer();

 private:
  Progress* progress_;
  Duration ran_before_;
  Instant began_at_ = steady_now();
};

// Gathers this end's conditions, around the loops and never within them.
class EnvironmentRecorder {
 public:
  EnvironmentRecorder(const Plan& plan, const LocalHost& local_host);

  void loop_ended(Duration elapsed, const ProgressSet& progress_set);
  void stream_ended(const SideCounts& side_counts, const ProgressSet& progress_set);

  // Returns an endless run's conditions without pausing for counters, and resets the loop's
  // figures.
  [[nodiscard]] Conditions end_period();
  // Includes the counters' changes so far. It sleeps until the kernel's cache of them has expired.
  [[nodiscard]] Conditions conditions() const;
  [[nodiscard]] const std::optional<std::string>& xdp_mode() const { return conditions_.xdp_mode; }

 private:
  [[nodiscard]] Counters counters() const;

  const Plan* plan_;
  std::vector<std::string> port_folders_;
  std::optional<std::string> interface_;
  Counters at_first_;
  Conditions conditions_;
};

}  // namespace perftest
