#pragma once

#include <boost/core/noncopyable.hpp>
#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace perftest {

// The processes that a launcher started together. Every one makes the same calls in the same order,
// from one thread, and sleeps while it waits.
class Communicator : boost::noncopyable {
 public:
  virtual ~Communicator() = default;

  [[nodiscard]] virtual std::uint32_t rank() const = 0;
  [[nodiscard]] virtual std::uint32_t size() const = 0;
  // Returns this rank's index among the ranks on its host.
  [[nodiscard]] virtual std::uint32_t local_rank() const = 0;

  // From now on, a rank that has waited for `timeout` asks who is still there: rank 0 asks all the
  // others, and they ask rank 0. If some do not answer within that time again, it calls `report`
  // with them, and then ends the job.
  using FrozenRanks = std::function<void(const std::vector<std::uint32_t>&)>;
  virtual void watch(std::chrono::nanoseconds timeout, FrozenRanks report) = 0;
  // A rank that is busy elsewhere calls this several times a second, to show that it is alive.
  virtual void poll_peer() = 0;
  // A rank calls this when its own work is stuck. It is reported as frozen, and this never returns.
  virtual void report_stuck() = 0;

  virtual void barrier() = 0;
  // Returns rank 0's text on every rank.
  virtual std::string broadcast(std::string text) = 0;
  // Returns every rank's text on rank 0, and nothing on the others.
  virtual std::vector<std::string> gather(const std::string& text) = 0;
};

}  // namespace perftest
