#pragma once

#include <future>
#include <memory>

#include "run/pinned_thread.h"
#include "run/worker.h"

namespace perftest {

// The stream of --background. It runs through all the rounds, and a failure of it stops the run.
class Background {
 public:
  Background(const Plan& plan, WorkerPlacement placement, const LocalHost& local_host, Stop& run);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { end(); }

  void connect(ControlProtocol& peer) { worker_->connect(peer); }
  // It returns once messages get through.
  void begin();
  void end();

  // Around a round. The second gives nothing on the side that only receives it.
  void mark();
  [[nodiscard]] std::optional<double> bits_per_second() const;

 private:
  Progress progress_;
  const Plan* plan_;
  Stop* run_;
  Stop stop_;
  std::unique_ptr<Worker> worker_;
  PinnedThread thread_;
  std::future<void> running_;
  Instant marked_at_;
  std::uint64_t marked_ = 0;
};

}  // namespace perftest
