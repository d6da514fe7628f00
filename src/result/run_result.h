#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/conditions.h"
#include "result/measurement.h"
#include "result/setup.h"
#include "result/verdict.h"
#include "util/names.h"
#include "workload/plan.h"

namespace perftest {

enum class Status : std::uint8_t { complete, interrupted, failed };
inline constexpr auto status_names = name_table<Status>({{Status::complete, "complete"},
                                                         {Status::interrupted, "interrupted"},
                                                         {Status::failed, "failed"}});

// All that is known of a run. Every writer reads this and nothing else.
struct RunResult {
  std::vector<std::string> arguments;
  Plan plan;  // It reflects only this side's command line until the sides have agreed.
  std::chrono::system_clock::time_point started_at = std::chrono::system_clock::now();
  std::optional<Setup> setup;
  std::vector<Measurement> rows;
  std::optional<Conditions> local;
  std::optional<Conditions> remote;  // A perftest-ng peer sends these when the run ends well.
  Verdict verdict;
  Status status = Status::failed;
  std::optional<std::string> reason;
  bool is_unsupported = false;  // The run failed only for lack of a feature.
};

}  // namespace perftest
