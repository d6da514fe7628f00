#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "measure/result.h"
#include "parameters/plan.h"

namespace perftest {

// Adds up the rows, and says at the end whether they make a good run.
class Verdict {
 public:
  explicit Verdict(const Plan& plan) : plan_(&plan) {}

  void add(const Row& row);
  void throw_unless_good() const;

 private:
  [[nodiscard]] std::string cause_of_loss() const;
  void throw_below_limits() const;

  const Plan* plan_;
  std::uint64_t lost_ = 0;
  std::optional<std::uint32_t> empty_size_;  // the first of which nothing was measured
  std::optional<std::size_t> dead_thread_;
  std::uint64_t dead_flows_ = 0;
  Strays strays_;
  std::uint64_t misses_ = 0;
  std::string first_miss_;
  // What -w and -y judge: the best size, or the worst period.
  std::optional<double> bandwidth_;
  std::optional<double> mpps_;
};

}  // namespace perftest
