#pragma once

#include <atomic>
#include <boost/core/noncopyable.hpp>
#include <mutex>
#include <optional>

#include "util/descriptor.h"
#include "util/error.h"

namespace perftest {

// The one flag that ends a run early, with the first reason given for it. Any thread may raise it.
class Stop {
 public:
  // Marks a time in which this thread may be in a library that never returns. libfabric's shm spins
  // on a lock that a killed or stopped peer may hold.
  class LibraryCall : boost::noncopyable {
   public:
    explicit LibraryCall(const Stop& stop) : stop_(&stop) { ++stop_->library_calls_; }
    ~LibraryCall();

   private:
    const Stop* stop_;
  };

  [[nodiscard]] bool is_in_library() const { return library_calls_ > 0; }
  // Returns false if no thread is in a library. Otherwise none comes back, and the caller must end
  // the process.
  [[nodiscard]] bool abandon_library_calls();

  void raise(const Error& reason);
  // A signal replaces any earlier reason, because it is what the user did.
  void raise_for_signal(int signal);

  // Makes SIGINT, here or at the peer, a successful end. An endless run has no other.
  void end_well_on_interrupt();
  void raise_as_good_end();
  [[nodiscard]] bool is_good_end() const;

  [[nodiscard]] bool raised() const { return raised_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::optional<Error> reason() const;
  [[nodiscard]] std::optional<int> signal() const;
  void throw_if_raised() const;

  // The descriptor becomes readable once the flag is raised.
  [[nodiscard]] int descriptor() const { return wakeup_.descriptor(); }

  // Sleeps until `descriptor` has one of the poll `events`; false at the deadline. Throws the
  // reason if the flag is raised first.
  [[nodiscard]] bool await(int descriptor, short events, Deadline deadline) const;
  void sleep_until(Instant instant) const;

 private:
  std::atomic<bool> raised_ = false;
  mutable std::atomic<unsigned> library_calls_ = 0;
  std::atomic<bool> has_abandoned_calls_ = false;
  Wakeup wakeup_;
  mutable std::mutex mutex_;
  std::optional<Error> reason_;
  std::optional<int> signal_;
  bool ends_well_on_interrupt_ = false;
  bool is_good_end_ = false;
};

}  // namespace perftest
