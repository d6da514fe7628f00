#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backend/backend.h"
#include "host/placement.h"
#include "memory/gpu/choice.h"
#include "options/options.h"
#include "run/watchdog.h"
#include "stats/clock.h"

namespace perftest {

// Where one worker runs.
struct WorkerPlacement {
  ConnectionRequest request;
  std::optional<unsigned> cpu;  // A lone worker runs on the calling thread, and has none.
  bool shares_a_core = false;
};

// The local resources that need no peer: the open ports, the clock, and the calling thread's
// placement near the device. With -R, the port is the one that the route goes through.
class LocalHost {
 public:
  LocalHost(const Options& options, CoreShare core_share, Watchdog& watchdog,
            std::optional<CmRoute> route = {});

  [[nodiscard]] Backend& backend() const { return *backend_; }
  // Its capabilities hold for all the devices.
  [[nodiscard]] const PortInfo& port() const { return ports_.front(); }
  // The first port of each device that was named.
  [[nodiscard]] const std::vector<PortInfo>& ports() const { return ports_; }
  // Returns one placement for each thread of each stream.
  [[nodiscard]] std::vector<std::vector<WorkerPlacement>> placements_for(const Plan& plan) const;
  // Returns every CPU that this process may use.
  [[nodiscard]] const Cpus& cpus() const { return cpus_; }
  // There is one for each device, or there are none.
  [[nodiscard]] const std::vector<Gpu>& gpus() const { return gpus_; }
  [[nodiscard]] const Placement& placement() const { return placement_; }
  [[nodiscard]] const Clock& clock() const { return clock_; }
  [[nodiscard]] Facts facts() const;

 private:
  void find_gpus(const GpuPlan& plan);
  void place(const Options& options, CoreShare core_share, Watchdog& watchdog);

  std::vector<std::byte> payload_;
  std::unique_ptr<Backend> backend_;
  std::vector<PortInfo> ports_;
  std::vector<Gpu> gpus_;
  Cpus cpus_;
  Placement placement_;
  std::vector<std::vector<unsigned>> cores_;  // These are near each device.
  Clock clock_;
};

}  // namespace perftest
