#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "backend/backend.h"
#include "backend/verbs/setup/port.h"
#include "backend/verbs/setup/qp_set.h"

namespace perftest {

// The set-up that the verbs and frames back ends share. They differ in the loops that they make.
class VerbsBackend : public Backend {
 public:
  using MakeLoops = std::unique_ptr<LoopSource> (*)(const QpSet&, const StreamPlan&, TickRate);

  VerbsBackend(DeviceSelector selector, MakeLoops make_loops);

  [[nodiscard]] Device& device() const { return *device_; }

  [[nodiscard]] std::vector<PortInfo> ports() const override;
  [[nodiscard]] std::unique_ptr<Connection> open(const StreamPlan& plan,
                                                 const ConnectionRequest& request) override;
  void prefer_source(Capabilities& capabilities, const SocketAddress& source) override;
  void try_gpu(const Gpu& gpu, const GpuPlan& plan) const override;
  void add_conditions(const StreamPlan& plan, Conditions& conditions) const override;
  [[nodiscard]] Error diagnose(const Error& reason, const StreamPlan& plan, const Setup& setup,
                               ControlProtocol& peer) const override;

 private:
  [[nodiscard]] std::unique_ptr<Device> open_context(std::size_t index) const;
  // The peer may have asked for a second port, or for another GID.
  [[nodiscard]] std::vector<Port> ports_for(const StreamPlan& plan, Device& device,
                                            std::size_t index) const;

  DeviceSelector selector_;
  MakeLoops make_loops_;
  std::shared_ptr<Device> device_;
  PortSelector port_selector_;
  std::vector<Port> ports_;
  std::mutex opening_;
};

}  // namespace perftest
