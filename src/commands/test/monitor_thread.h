#pragma once

#include <boost/core/noncopyable.hpp>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "run/run.h"

namespace perftest {

// A thread that reads a loop's live counters periodically. Blocked output therefore delays neither
// the loop nor the watchdog.
class MonitorThread : boost::noncopyable {
 public:
  // The second argument is the seconds since the loop began.
  using Look = std::function<void(const LiveStats&, double)>;

  MonitorThread(Duration period, Look look);
  ~MonitorThread();

  // Starts the periodic callback, on the spare CPUs if there are any.
  void follow(const LiveStats& live_stats);
  // Stops the periodic callback. No call is in progress once this returns.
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
