#pragma once

#include <cstdint>
#include <optional>

#include "backend/verbs/devices/quirks.h"
#include "host/sysfs.h"

namespace perftest {

// What the system says of one port's rate, in bits a second.
struct ReportedRates {
  std::optional<double> sysfs;
  std::optional<double> interface;
  std::optional<double> queried;  // by ibv_query_port_speed
  bool is_ethernet = false;
};

// The one that can be believed. Limits in percent are judged by it, so a doubtful one is unknown.
[[nodiscard]] std::optional<double> true_rate(RateSource source, const ReportedRates& rates);

[[nodiscard]] std::optional<double> link_rate(Device& device, std::uint8_t port,
                                              const PortFolders& folders);

}  // namespace perftest
