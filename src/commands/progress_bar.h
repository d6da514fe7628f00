#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "base/pulse.h"
#include "host/placement.h"
#include "report/progress_line.h"

namespace perftest {

// Draws on stderr from a thread of its own, which only reads the pulse. A terminal that is held up
// therefore delays neither the loop nor the watchdog.
class ProgressBar {
 public:
  [[nodiscard]] static bool is_wanted();

  explicit ProgressBar(Plan plan);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // On the loop's thread. With no spare CPU but the loop's own, nothing is drawn.
  void follow(std::size_t size_index, const Pulse& pulse, const Cpus& spare);
  void erase();

 private:
  void run();
  void draw();

  Plan plan_;
  Instant made_at_ = steady_now();
  std::mutex mutex_;
  std::condition_variable woken_;
  const Pulse* pulse_ = nullptr;
  Instant began_at_;
  std::uint64_t messages_before_ = 0;
  Progress shown_;
  double counted_at_ = 0;
  bool is_drawn_ = false;
  bool is_closing_ = false;
  std::thread thread_;
};

}  // namespace perftest
