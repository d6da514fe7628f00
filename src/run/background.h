#pragma once

#include <future>
#include <memory>

#include "run/hand.h"
#include "run/worker.h"

namespace perftest {

// The stream of --background. It runs through all the rounds, and a failure of it stops the run.
class Background {
 public:
  Background(const Plan& plan, Site site, const Station& station, Stop& run);
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { end(); }

  void connect(Dialect& peer) { worker_->connect(peer); }
  // It returns once messages get through.
  void begin();
  void end();

  // Around a round. The second gives nothing on the side that only receives it.
  void mark();
  [[nodiscard]] std::optional<double> bits_per_second() const;

 private:
  Pulse pulse_;
  const Plan* plan_;
  Stop* run_;
  Stop stop_;
  std::unique_ptr<Worker> worker_;
  Hand hand_;
  std::future<void> running_;
  Instant marked_at_;
  std::uint64_t marked_ = 0;
};

}  // namespace perftest
