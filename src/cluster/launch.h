#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace perftest {

// The processes that a launcher started together. Every one makes the same calls in the same order,
// from one thread, and sleeps while it waits.
class Launch {
 public:
  Launch() = default;
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  virtual ~Launch() = default;

  [[nodiscard]] virtual std::uint32_t rank() const = 0;
  [[nodiscard]] virtual std::uint32_t size() const = 0;
  // Among those on this host.
  [[nodiscard]] virtual std::uint32_t local_rank() const = 0;

  virtual void barrier() = 0;
  // Gives rank 0's.
  virtual std::string broadcast(std::string text) = 0;
  // Rank 0 gets everybody's, and the others nothing.
  virtual std::vector<std::string> gather(const std::string& text) = 0;
};

}  // namespace perftest
