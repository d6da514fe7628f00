#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "control/dialect.h"
#include "devices/device.h"
#include "devices/system/cm.h"
#include "host/placement.h"
#include "measure/clock.h"
#include "parameters/request.h"
#include "resources/port.h"
#include "run/watchdog.h"

namespace perftest {

// This end, as far as it can be made ready with no peer: the open port, the clock, and the calling
// thread placed near the device. With -R, the port is the one that the route goes through.
class Station {
 public:
  Station(const Request& request, Seat seat, Watchdog& watchdog, std::optional<CmRoute> route = {});

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const Port& port() const { return port_; }
  // The peer may have asked for a second port, or for a GID.
  [[nodiscard]] std::vector<Port> ports_for(const Plan& plan) const;
  [[nodiscard]] const std::optional<CmRoute>& route() const { return route_; }
  [[nodiscard]] std::span<const std::byte> payload() const { return payload_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Facts facts() const;

 private:
  std::optional<CmRoute> route_;
  std::vector<std::byte> payload_;
  std::unique_ptr<Device> device_;
  PortWish wish_;
  Port port_;
  Placement placement_;
  Clock clock_;
};

}  // namespace perftest
