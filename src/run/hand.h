#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

namespace perftest {

// A thread on one CPU, which does its jobs in turn and sleeps between them.
class Hand {
 public:
  explicit Hand(unsigned cpu);
  Hand(const Hand&) = delete;
  Hand& operator=(const Hand&) = delete;
  // It finishes those that it has.
  ~Hand();

  [[nodiscard]] std::future<void> give(std::function<void()> job);

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable woken_;
  std::deque<std::packaged_task<void()>> jobs_;
  bool is_leaving_ = false;
  std::thread thread_;
};

}  // namespace perftest
