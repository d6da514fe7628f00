#pragma once

#include <cstdint>
#include <optional>

#include "backend/verbs/devices/quirks.h"
#include "host/sysfs.h"

namespace perftest {

// The rates that the system reports for one port, in bits per second.
struct ReportedRates {
  std::optional<double> sysfs;
  std::optional<double> interface;
  std::optional<double> queried;  // This comes from ibv_query_port_speed.
  bool is_ethernet = false;
};

// Picks the reliable rate. Limits in percent depend on it, so a doubtful rate gives nothing.
[[nodiscard]] std::optional<double> true_rate(RateSource source, const ReportedRates& rates);

[[nodiscard]] std::optional<double> link_rate(Device& device, std::uint8_t port,
                                              const PortFolders& folders);

}  // namespace perftest
