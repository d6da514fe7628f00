#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/verbs/devices/device.h"
#include "backend/verbs/devices/system/cm.h"
#include "backend/verbs/setup/port.h"
#include "control/control_protocol.h"
#include "host/placement.h"
#include "memory/gpu/choice.h"
#include "parameters/options.h"
#include "run/watchdog.h"
#include "stats/clock.h"

namespace perftest {

// Where one worker runs.
struct WorkerPlacement {
  std::shared_ptr<Device> device;
  std::vector<Port> ports;
  std::optional<unsigned> cpu;  // unless it is the calling thread
  bool shares_a_core = false;
  const Gpu* gpu = nullptr;
};

// This end, as far as it can be made ready with no peer: the open port, the clock, and the calling
// thread placed near the device. With -R, the port is the one that the route goes through.
class LocalHost {
 public:
  LocalHost(const Options& options, CoreShare core_share, Watchdog& watchdog,
            std::optional<CmRoute> route = {});

  [[nodiscard]] Device& device() const { return *device_; }
  [[nodiscard]] const Port& port() const { return ports_.front(); }
  // The first port of each device that was named.
  [[nodiscard]] const std::vector<Port>& ports() const { return ports_; }
  // One for each thread, with a context and a core of its own, and then the background stream's.
  [[nodiscard]] std::vector<WorkerPlacement> placements_for(const Plan& plan) const;
  // All that this process may use.
  [[nodiscard]] const Cpus& cpus() const { return cpus_; }
  [[nodiscard]] const std::optional<CmRoute>& route() const { return route_; }
  [[nodiscard]] std::span<const std::byte> payload() const { return payload_; }
  // One for each device, or none.
  [[nodiscard]] const std::vector<Gpu>& gpus() const { return gpus_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Facts facts() const;

 private:
  [[nodiscard]] std::unique_ptr<Device> open(std::size_t index) const;
  // The peer may have asked for a second port, or for a GID.
  [[nodiscard]] std::vector<Port> ports_for(const Plan& plan, Device& device,
                                            const Port& found) const;
  void find_gpus(const GpuPlan& plan);
  [[nodiscard]] const Gpu* gpu_for(std::size_t index) const {
    return gpus_.empty() ? nullptr : &gpus_[index];
  }
  void place(CoreShare core_share, Watchdog& watchdog);

  Options options_;
  std::optional<CmRoute> route_;
  std::vector<std::byte> payload_;
  std::shared_ptr<Device> device_;
  PortSelector selector_;
  std::vector<Port> ports_;
  std::vector<Gpu> gpus_;
  Cpus cpus_;
  Placement placement_;
  std::vector<std::vector<unsigned>> cores_;  // near each device
  Clock clock_;
};

}  // namespace perftest
