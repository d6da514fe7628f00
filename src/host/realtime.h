#pragma once

namespace perftest {

// Both throw, with the remedy.
void lock_all_memory();
// Of the calling thread. Threads that it starts are ordinary ones.
void run_before_all_others();

}  // namespace perftest
