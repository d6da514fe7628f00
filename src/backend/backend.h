#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/device_kind.h"
#include "control/cm_route.h"
#include "control/control_protocol.h"
#include "engine/loop_source.h"
#include "host/conditions.h"
#include "host/sysfs.h"
#include "memory/gpu/choice.h"
#include "result/setup.h"
#include "workload/plan.h"

namespace perftest {

// A back end is one API for reaching a network. It opens devices, connects to the peer and makes
// the loops. To add one, implement `Backend` and `Connection`, and list it in run/backends.cpp.

// What the command line says about the devices.
struct DeviceSelector {
  Test test;
  std::vector<std::optional<std::string>> names;  // An empty one means the default device.
  std::optional<std::uint8_t> port;
  std::optional<bool> is_ethernet;  // This overrules the port.
  std::optional<std::uint8_t> gid_index;
  std::optional<std::string> gid_name;
  bool prefers_ipv6 = false;
  std::optional<SocketAddress> source;
  bool has_device_memory = false;
  bool has_immediate = false;
  std::optional<CmRoute> route;  // With -R, this decides the device and the port.
};

// An active port of an open device.
struct PortInfo {
  std::string device;
  DeviceKind kind = DeviceKind::adapter;
  bool is_hardware = true;  // Otherwise a CPU moves the messages, and loops must yield to it.
  std::string sysfs_path;   // This is the device's folder. A built-in device has none.
  std::uint8_t number = 1;
  std::string firmware;
  bool is_ethernet = false;
  std::optional<std::string> interface;  // This is set where frames pass through one.
  std::optional<double> link_bits_per_second;
  Capabilities capabilities;

  [[nodiscard]] std::string folder() const {
    return sysfs_path + "/ports/" + std::to_string(number);
  }
  [[nodiscard]] PortFolders folders() const {
    if (is_interface(kind)) return {.device = "/sys/class/net/" + interface_in(device)};
    return {.device = sysfs_path, .port = folder()};
  }
};

// What one thread asks of a back end, beside its plan.
struct ConnectionRequest {
  std::size_t device = 0;          // This is an index into `Backend::ports()`.
  bool needs_own_context = false;  // Threads that share one would contend for its locks.
  std::span<const std::byte> payload;
  const Gpu* gpu = nullptr;
  TickRate rate;
};

// What the device gave, which may be less than the plan's default.
struct ConnectionInfo {
  Posting posting = Posting::post_send;
  std::uint32_t inline_bytes = 0;
  std::uint32_t outstanding_reads = 0;
  bool has_static_rate = false;
  std::uint32_t peer_receive_depth = 0;
  std::optional<Registration> gpu_registration;
  std::vector<PortInfo> ports;
  std::optional<FabricSetup> fabric;
};

// One thread's queues and buffers.
class Connection : boost::noncopyable {
 public:
  virtual ~Connection() = default;

  [[nodiscard]] virtual std::span<const QpAddress> addresses() const = 0;
  // Traffic may flow once this returns. It gives the peer's addresses.
  virtual std::vector<QpAddress> connect(ControlProtocol& peer, const Control& control,
                                         const Stop& stop) = 0;
  [[nodiscard]] virtual ConnectionInfo info() const = 0;
  [[nodiscard]] virtual LoopSource& loops() = 0;
};

class Backend : boost::noncopyable {
 public:
  virtual ~Backend() = default;

  // There is one for each device that was named.
  [[nodiscard]] virtual std::vector<PortInfo> ports() const = 0;
  // Takes what the whole test needs of the host. It comes before the first `open`.
  virtual void claim(const Plan& /*plan*/) {}
  // Several threads call this at once. The plan must outlive the connection.
  [[nodiscard]] virtual std::unique_ptr<Connection> open(const StreamPlan& plan,
                                                         const ConnectionRequest& request) = 0;

  // Prefers the local addresses that the control connection has shown to reach the peer.
  virtual void prefer_source(Capabilities& /*capabilities*/, const SocketAddress& /*source*/) {}
  // Throws if the first device could not use this GPU's memory.
  virtual void try_gpu(const Gpu& gpu, const GpuPlan& plan) const = 0;
  // Adds what only this back end can find out about the machine.
  virtual void add_conditions(const StreamPlan& /*plan*/, Conditions& /*conditions*/) const {}
  // Both ends call this after traffic has stalled. It adds what can be found out about the path.
  [[nodiscard]] virtual Error diagnose(const Error& reason, const StreamPlan& plan,
                                       const Setup& setup, ControlProtocol& peer) const = 0;
};

// Each back end has one such function. It gives null for a test or a device that is not its own.
using OpenBackend = std::unique_ptr<Backend> (*)(const DeviceSelector&);

}  // namespace perftest
