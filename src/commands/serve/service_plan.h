#pragma once

#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <string>
#include <variant>
#include <vector>

#include "options/subcommands.h"
#include "workload/plan.h"

namespace perftest {

// An IPv6 network holds no IPv4 address, even one that is mapped into its space.
using Subnet = std::variant<boost::asio::ip::network_v4, boost::asio::ip::network_v6>;

// How `perftest serve` runs.
struct ServicePlan {
  Control control;
  std::vector<Subnet> allowed;
  std::size_t most_clients = 1;
  bool serves_frames = false;
  ServerLimits server_limits;
  Options options;  // Every test starts from these server-side options.

  [[nodiscard]] bool allows(const std::string& address) const;
  [[nodiscard]] Options options_for(Test test) const;
};

[[nodiscard]] ServicePlan plan_service(const Invocation& invocation);

}  // namespace perftest
