#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/verbs/setup/qp_address.h"
#include "host/conditions.h"
#include "host/machine.h"
#include "memory/gpu/runtime.h"
#include "parameters/plan.h"
#include "result/measurement.h"
#include "result/verdict.h"

namespace perftest {

struct GpuSetup {
  GpuFacts facts;
  Registration registration = Registration::copied;
};

// How the plan was carried out, known once the two sides are connected.
struct Setup {
  std::string device;
  std::string device_kind;
  bool is_ethernet = false;
  bool is_iwarp = false;
  std::optional<std::uint8_t> second_gid_index;
  bool has_static_rate = false;
  std::optional<unsigned> numa_node;
  Posting posting = Posting::post_send;
  std::uint32_t inline_bytes = 0;
  std::uint32_t outstanding_reads = 0;
  std::vector<GpuSetup> gpus;  // one for each device, or none
  std::vector<QpAddress> local;
  std::vector<QpAddress> remote;
  std::string clock;
  TickRate clock_rate;
  double clock_resolution_ns = 0;
  Facts local_machine;
  Facts remote_machine;
};

enum class Status : std::uint8_t { complete, interrupted, failed };
inline constexpr auto status_names =
    std::to_array<std::string_view>({"complete", "interrupted", "failed"});

// All that is known of a run. Every writer reads this and nothing else.
struct RunResult {
  std::vector<std::string> arguments;
  Plan plan;  // of this side's line alone, until the sides have agreed
  std::chrono::system_clock::time_point started_at = std::chrono::system_clock::now();
  std::optional<Setup> setup;
  std::vector<Measurement> rows;
  std::optional<Conditions> local;
  std::optional<Conditions> remote;  // our own peer tells them at a good end
  Verdict verdict;
  Status status = Status::failed;
  std::optional<std::string> reason;
  bool is_unsupported = false;  // it failed only for lack of a feature
};

}  // namespace perftest
