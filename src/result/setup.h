#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "host/machine.h"
#include "stats/ticks.h"
#include "workload/qp_address.h"
#include "workload/stream_plan.h"

namespace perftest {

struct GpuSetup {
  GpuFacts facts;
  Registration registration = Registration::copied;
};

// What libfabric gave.
struct FabricSetup {
  std::string provider;
  std::string fabric;
  std::string domain;
  std::string version;
  std::string progress;
  // Each endpoint's address, as text.
  std::vector<std::string> local;
  std::vector<std::string> remote;
};

// How the plan was carried out, known once the two sides are connected.
struct Setup {
  std::string device;
  std::string device_kind;
  std::optional<std::string> xdp_mode;
  bool is_ethernet = false;
  bool is_iwarp = false;
  std::optional<std::uint8_t> second_gid_index;
  bool has_static_rate = false;
  std::optional<unsigned> numa_node;
  Posting posting = Posting::post_send;
  std::uint32_t inline_bytes = 0;
  std::uint32_t outstanding_reads = 0;
  std::vector<GpuSetup> gpus;  // There is one for each device, or there are none.
  std::optional<FabricSetup> fabric;
  std::vector<QpAddress> local;
  std::vector<QpAddress> remote;
  std::string clock;
  TickRate clock_rate;
  double clock_resolution_ns = 0;
  Facts local_machine;
  Facts remote_machine;
};

}  // namespace perftest
