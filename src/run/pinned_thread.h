#pragma once

#include <boost/core/noncopyable.hpp>
#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace perftest {

// A thread on one CPU, which does its jobs in turn and sleeps between them.
class PinnedThread : boost::noncopyable {
 public:
  explicit PinnedThread(unsigned cpu);
  // The destructor finishes the queued jobs first.
  ~PinnedThread();

  [[nodiscard]] std::future<void> submit(std::function<void()> job);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable woken_;
  std::deque<std::packaged_task<void()>> jobs_;
  bool is_leaving_ = false;
  std::thread thread_;
};

}  // namespace perftest
