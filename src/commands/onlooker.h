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
class Onlooker {
 public:
  // It is given the seconds since the loop began.
  using Look = std::function<void(const Lookout&, double)>;

  Onlooker(Duration period, Look look);
  Onlooker(const Onlooker&) = delete;
  Onlooker& operator=(const Onlooker&) = delete;
  ~Onlooker();

  // From the spare CPUs, if there are any.
  void follow(const Lookout& lookout);
  // Once this has returned, no look is under way.
  void leave();

 private:
  void run();

  Duration period_;
  Look look_;
  std::mutex mutex_;
  std::condition_variable woken_;
  std::optional<Lookout> lookout_;
  Instant began_at_;
  Instant next_at_;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace perftest
