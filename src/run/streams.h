#pragma once

#include <boost/core/noncopyable.hpp>
#include <deque>
#include <future>
#include <optional>
#include <vector>

#include "run/worker_pool.h"

namespace perftest {

// The workers of every stream in a plan. The first stream is measured in rounds. Each of the others
// runs without a break from before the first round until after the last.
class Streams : boost::noncopyable {
 public:
  Streams(const Plan& plan, const LocalHost& local_host, Watchdog& watchdog);
  ~Streams() { stop_others(); }

  [[nodiscard]] WorkerPool& measured() { return pools_.front(); }
  // These are the CPUs that the streams' threads are pinned to.
  [[nodiscard]] const Cpus& cpus() const { return cpus_; }
  // Gives the peer's addresses for the measured stream.
  std::vector<QpAddress> connect(ControlProtocol& peer);

  // Returns once each background stream has delivered a message. A later failure stops the run.
  void start_others();
  // Waits for each of them to deliver one more message, and raises the stop if one does not.
  void confirm_others();
  void stop_others();
  // Returns the bits that the background streams have sent, or nothing if this side sends none.
  [[nodiscard]] std::optional<double> bits_of_others() const;

 private:
  const Plan* plan_;
  Stop* stop_;
  Stop others_stop_;
  std::deque<ProgressSet> others_progress_;
  std::deque<WorkerPool> pools_;
  std::vector<std::future<void>> running_;
  Cpus cpus_;
};

}  // namespace perftest
