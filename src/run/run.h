#pragma once

#include <boost/core/noncopyable.hpp>

#include "control/control_protocol.h"
#include "result/run_result.h"
#include "result/verdict.h"
#include "run/local_host.h"
#include "run/watchdog.h"
#include "stats/live_histogram.h"

namespace perftest {

// What may be read from another thread while a loop runs.
struct LiveStats {
  std::size_t size_index = 0;
  const ProgressSet* progress_set = nullptr;
  std::vector<const LiveHistogram*> live;
  TickRate rate;
  Cpus spare;  // No loop runs on these CPUs.
};

// Receives a run's events, never from inside a timed loop. The default methods do nothing.
class Observer : boost::noncopyable {
 public:
  virtual ~Observer() = default;

  virtual void agreed(const Plan& /*plan*/) {}
  virtual void connected(const Setup& /*setup*/) {}
  // `loop_begins` and `loop_ended` bracket each measured loop.
  virtual void loop_begins(const LiveStats& /*live*/) {}
  virtual void loop_ended() {}
  // The pointers in a `LiveStats` stay valid until this call.
  virtual void rounds_ended() noexcept {}
  // `remote` is empty unless the peer sent its conditions.
  virtual void assessed(const Conditions& /*local*/, const std::optional<Conditions>& /*remote*/) {}
  virtual void measured(Measurement&& /*row*/) {}
  // `period_judged` follows each row of an endless run. `judged` comes once, at the end of any run
  // whose plan was agreed.
  virtual void period_judged(const Verdict& /*verdict*/) {}
  virtual void judged(const Verdict& /*verdict*/) {}
};

// Agrees on a plan with the peer and carries it out. It throws unless the run was good; the peer
// has then been told why, and the observer has all that was measured.
void run(const Options& options, Side side, const LocalHost& local_host, ControlProtocol& peer,
         Watchdog& watchdog, Observer& observer);

// Opens the local device and calls `run`, for an end that has already met its peer. The peer is
// told if the device cannot be opened.
void open_and_run(const Options& options, Side side, const std::optional<CmRoute>& route,
                  ControlProtocol& peer, Watchdog& watchdog, Observer& observer);

// Converts any exception to an Error.
[[nodiscard]] Error as_error(const std::exception& problem);

}  // namespace perftest
