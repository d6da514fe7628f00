#pragma once

namespace perftest {

// Throws on failure, with advice on how to fix it.
void lock_all_memory();
// Gives the calling thread SCHED_FIFO, or throws. Threads that it starts do not inherit it.
void run_before_all_others();

}  // namespace perftest
