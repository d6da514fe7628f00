#pragma once

#include <boost/core/noncopyable.hpp>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "control/control_protocol.h"
#include "util/progress.h"
#include "util/stop.h"

namespace perftest {

// A thread that waits for signals and control messages, checks the loop's progress, and raises the
// stop.
class Watchdog : boost::noncopyable {
 public:
  // `signals` is a signalfd, or nothing.
  explicit Watchdog(Descriptor signals = {});
  ~Watchdog();

  [[nodiscard]] Stop& stop() { return stop_; }
  [[nodiscard]] ProgressSet& progress_set() { return progress_set_; }
  [[nodiscard]] std::thread::native_handle_type thread() { return thread_.native_handle(); }

  [[nodiscard]] ControlContext control_context(Side side, Duration timeout) {
    return {.side = side, .timeout = timeout, .stop = &stop_, .progress_set = &progress_set_};
  }

  // Takes ownership of the peer, which then lives as long as the watchdog.
  ControlProtocol& watch(std::unique_ptr<ControlProtocol> peer);
  // Stops the run if the progress counter stalls for `timeout`. An empty value ends the check.
  void expect_progress(std::optional<Duration> timeout);
  // For how long no loop has made progress, in or between rounds. It stands still after the stop.
  [[nodiscard]] Duration time_without_progress();

  void give_up_at(Instant deadline, const Error& reason);

  // If a library does not return after the stop, `report` is called on the watchdog's thread with
  // the reason, and the process exits with its result.
  void set_last_resort(std::function<int(const Error&)> report);

  // Runs `task` on the watchdog's thread, at once and then at each deadline that it returns. The
  // previous task is not running once this returns.
  void set_periodic_task(std::function<Deadline()> task);

 private:
  void run();
  void take_signal();
  void check_progress(Duration elapsed);
  void count_time_without_progress(Duration elapsed);
  void check_library(Duration elapsed);

  ProgressSet progress_set_;
  Stop stop_;
  Descriptor signals_;
  Wakeup wakeup_;
  std::optional<Instant> signalled_at_;

  std::mutex mutex_;
  std::unique_ptr<ControlProtocol> peer_;
  std::function<Deadline()> task_;
  std::optional<std::pair<Instant, Error>> limit_;
  std::optional<Duration> timeout_;
  Duration stalled_for_{};
  std::uint64_t last_progress_ = 0;
  Duration time_without_progress_{};
  std::uint64_t progress_in_all_rounds_ = 0;
  std::function<int(const Error&)> last_resort_;
  Duration stuck_for_{};
  bool has_seen_stop_ = false;
  bool closing_ = false;

  std::thread thread_;
};

// Blocks SIGINT and SIGTERM in this thread and those that it starts, and gives their signalfd.
[[nodiscard]] Descriptor divert_signals();

// Lets SIGINT and SIGTERM end the process again, since it may block on its output. Call this once
// no watchdog reads them.
void restore_signals();

}  // namespace perftest
