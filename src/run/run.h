#pragma once

#include "control/dialect.h"
#include "report/record.h"
#include "run/station.h"
#include "run/watchdog.h"

namespace perftest {

// Hears of a run as it goes, never from within a timed loop. As it stands, it keeps nothing.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void agreed(const Plan& /*plan*/) {}
  virtual void connected(const Setup& /*setup*/) {}
  // Around each loop that is measured. The pulse lasts until `loop_ended`, and `spare` are the CPUs
  // that housekeeping may use.
  virtual void loop_begins(std::size_t /*size_index*/, const Pulse& /*pulse*/,
                           const Cpus& /*spare*/) {}
  virtual void loop_ended() {}
  // The second is absent unless the peer has told its own.
  virtual void assessed(const Conditions& /*local*/, const std::optional<Conditions>& /*remote*/) {}
  virtual void measured(Row&& /*row*/) {}
};

// Agrees on a plan with the peer and carries it out. It throws unless the run was good; the peer
// has then been told why, and the observer has all that was measured.
void run(const Request& request, Side side, const Station& station, Dialect& peer,
         Watchdog& watchdog, Observer& observer);

// Any exception as an Error.
[[nodiscard]] Error as_error(const std::exception& problem);

}  // namespace perftest
