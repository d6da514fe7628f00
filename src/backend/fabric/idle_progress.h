#pragma once

#include <boost/core/noncopyable.hpp>
#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace perftest {

// A thread that polls a provider while no loop does. This side may be waiting on the control
// connection while the peer still needs an acknowledgement, or a message to be sent again.
class IdleProgress : boost::noncopyable {
 public:
  // While one of these exists, the thread sleeps without a timer, and its maker has the provider.
  class Pause : boost::noncopyable {
   public:
    // Throws what the thread's last poll threw.
    explicit Pause(IdleProgress& progress);
    ~Pause();

   private:
    IdleProgress* progress_;
  };

  explicit IdleProgress(std::function<void()> poll);
  ~IdleProgress();

 private:
  void run();

  std::function<void()> poll_;
  std::mutex mutex_;
  std::condition_variable changed_;
  unsigned pauses_ = 0;
  bool is_paused_ = false;
  bool is_closing_ = false;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace perftest
