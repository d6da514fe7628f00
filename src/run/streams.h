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
  enum class Since : std::uint8_t { now, last_check };

  Streams(const Plan& plan, const LocalHost& local_host, Watchdog& watchdog);
  ~Streams() { stop_others(); }

  [[nodiscard]] WorkerPool& measured() { return pools_.front(); }
  // These are the CPUs that the streams' threads are pinned to.
  [[nodiscard]] const Cpus& cpus() const { return cpus_; }
  // Gives the peer's addresses for the measured stream.
  std::vector<QpAddress> connect(ControlProtocol& peer);

  // Returns once each background stream has delivered a message. A later failure stops the run.
  void start_others();
  // Waits until each of them has delivered a message since then, or else raises the stop.
  void confirm_others(Since since);
  // The same brief check for an endless run that the user has stopped.
  [[nodiscard]] std::optional<Error> stall_at_end();
  void stop_others();
  // Returns the bits that the background streams have sent or received, if this side counts any.
  [[nodiscard]] std::optional<double> bits_of_others() const;

 private:
  struct Background {
    ProgressSet progress;
    std::uint64_t messages = 0;  // This is the count at the last check.
    Duration silence{};          // The checks have waited so long for the next message.
  };

  [[nodiscard]] std::optional<Error> await_others(Since since, Duration timeout,
                                                  bool checks_receivers, const auto& gives_up);

  const Plan* plan_;
  Stop* stop_;
  Stop others_stop_;
  std::deque<Background> others_;
  std::deque<WorkerPool> pools_;
  std::vector<std::future<void>> running_;
  Cpus cpus_;
};

}  // namespace perftest
