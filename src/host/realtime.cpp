#include "host/realtime.h"

#include <sched.h>
#include <sys/mman.h>

#include <cerrno>

#include "util/error.h"

namespace perftest {

void lock_all_memory() {
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0)
    throw system_failure("--realtime cannot lock this process's memory", errno,
                         "raise the limit with 'ulimit -l unlimited'");
}

// The lowest real-time priority leaves the kernel's interrupt threads above this one.
void run_before_all_others() {
  const sched_param lowest{.sched_priority = sched_get_priority_min(SCHED_FIFO)};
  if (sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &lowest) != 0)
    throw system_failure("--realtime cannot use SCHED_FIFO", errno,
                         "run it as root, or raise the limit with 'ulimit -r 1'");
}

}  // namespace perftest
