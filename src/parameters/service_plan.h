#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "parameters/plan.h"
#include "parameters/subcommands.h"

namespace perftest {

struct Subnet {
  Gid address{};  // IPv4 is mapped
  unsigned prefix_bits = 0;
};

// How `perftest serve` runs.
struct ServicePlan {
  Control control;
  std::vector<Subnet> allowed;
  std::size_t most_clients = 1;
  ServerLimits server_limits;
  Options options;  // this side's line, for each test

  [[nodiscard]] bool allows(const std::string& address) const;
};

[[nodiscard]] ServicePlan plan_service(const Invocation& invocation);

// Throws for what a client may not ask of such a server.
void refuse_beyond_server_limits(const Plan& plan, const ServerLimits& server_limits,
                                 std::uint64_t memory_bytes);

}  // namespace perftest
