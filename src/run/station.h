#pragma once

#include <memory>

#include "control/dialect.h"
#include "devices/device.h"
#include "host/placement.h"
#include "measure/clock.h"
#include "parameters/request.h"
#include "resources/port.h"
#include "run/watchdog.h"

namespace perftest {

// This end, as far as it can be made ready with no peer: the open port, the clock, and the calling
// thread placed near the device.
class Station {
 public:
  Station(const Request& request, Seat seat, Watchdog& watchdog);

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const Port& port() const { return port_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Facts facts() const;

 private:
  std::unique_ptr<Device> device_;
  Port port_;
  Placement placement_;
  Clock clock_;
};

[[nodiscard]] std::string name_of(DeviceKind kind);

}  // namespace perftest
