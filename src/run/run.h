#pragma once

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
  Cpus spare;  // that no loop runs on
};

// Hears of a run as it goes, never from within a timed loop. As it stands, it keeps nothing.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void agreed(const Plan& /*plan*/) {}
  virtual void connected(const Setup& /*setup*/) {}
  // Around each loop that is measured.
  virtual void loop_begins(const LiveStats& /*lookout*/) {}
  virtual void loop_ended() {}
  // What a `LiveStats` points to lasts until this.
  virtual void rounds_ended() noexcept {}
  // The second is absent unless the peer has told its own.
  virtual void assessed(const Conditions& /*local*/, const std::optional<Conditions>& /*remote*/) {}
  virtual void measured(Measurement&& /*row*/) {}
  // After each row of an endless run, and once at the end of any run that the two sides agreed on.
  virtual void period_judged(const Verdict& /*verdict*/) {}
  virtual void judged(const Verdict& /*verdict*/) {}
};

// Agrees on a plan with the peer and carries it out. It throws unless the run was good; the peer
// has then been told why, and the observer has all that was measured.
void run(const Options& options, Side side, const LocalHost& local_host, ControlProtocol& peer,
         Watchdog& watchdog, Observer& observer);

// The same for an end that has met its peer first. The peer is told if this end cannot be made
// ready.
void open_and_run(const Options& options, Side side, const std::optional<CmRoute>& route,
                  ControlProtocol& peer, Watchdog& watchdog, Observer& observer);

// Any exception as an Error.
[[nodiscard]] Error as_error(const std::exception& problem);

}  // namespace perftest
