#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "run/run.h"

namespace perftest {

// A thread that looks at a loop now and then. It only reads, so output that is held up delays
// neither the loop nor the watchdog.
class MonitorThread {
 public:
  // It is given the seconds since the loop began.
  using Look = std::function<void(const LiveStats&, double)>;

  MonitorThread(Duration period, Look look);
  MonitorThread(const MonitorThread&) = delete;
  MonitorThread& operator=(const MonitorThread&) = delete;
  ~MonitorThread();

  // From the spare CPUs, if there are any.
  void follow(const LiveStats& live_stats);
  // Once this has returned, no look is under way.
  void leave();

 private:
  void run();

  Duration period_;
  Look look_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::optional<LiveStats> live_stats_;
  Instant began_at_;
  Instant next_at_;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace perftest
