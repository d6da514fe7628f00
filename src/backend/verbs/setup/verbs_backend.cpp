#include "backend/verbs/setup/verbs_backend.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/verbs/devices/open.h"
#include "backend/verbs/devices/system/system_device.h"
#include "backend/verbs/setup/address_probe.h"
#include "backend/verbs/setup/diagnosis.h"
#include "backend/verbs/setup/gpu_registration.h"
#include "backend/verbs/setup/resources.h"
#include "workload/defaults.h"

namespace perftest {

namespace {

PortSelector port_selector_for(const DeviceSelector& asked, const Device& device) {
  PortSelector selector{
      .number = asked.port.value_or(defaults::device_port),
      .gid = {.index = asked.gid_index, .name = asked.gid_name, .prefers_ipv6 = asked.prefers_ipv6},
      .is_ethernet = asked.is_ethernet};
  if (asked.source) selector.gid.source = gid_of(*asked.source);
  const auto& route = asked.route;
  if (!route) return selector;
  selector.number = route->port;
  selector.gid.name.reset();
  // rdma_cm prefers RoCE v2, whose entry comes later in the table, so the last match wins.
  for (const ibv_gid_entry& entry : device.gids(route->port))
    if (entry.gid_index <= UINT8_MAX && entry.gid_type != IBV_GID_TYPE_IB &&
        std::ranges::equal(entry.gid.raw, route->gid))
      selector.gid.index = static_cast<std::uint8_t>(entry.gid_index);
  return selector;
}

class VerbsConnection final : public Connection {
 public:
  VerbsConnection(std::shared_ptr<Device> device, std::vector<Port> ports, const StreamPlan& plan,
                  const ConnectionRequest& request, VerbsBackend::MakeLoops make_loops,
                  std::optional<CmRoute> route)
      : device_(std::move(device)),
        plan_(&plan),
        route_(std::move(route)),
        resources_(*device_, std::move(ports), plan, {request.payload, request.gpu}),
        loops_(make_loops(resources_.qp_set(), plan, request.rate)) {}

  [[nodiscard]] std::span<const QpAddress> addresses() const override {
    return resources_.qp_addresses();
  }

  std::vector<QpAddress> connect(ControlProtocol& peer, const Control& control,
                                 const Stop& stop) override {
    if (plan_->path.connects_through_cm) {
      resources_.start_cm(control, *route_, stop);
      peer.synchronise();
      resources_.join_through_cm();
      peer.synchronise();
      resources_.stop_listening();
    }
    std::vector<QpAddress> remote = peer.exchange_addresses(addresses());
    if (control.probes_client && plan_->needs_proven_address()) {
      std::unique_ptr<ProbeTransport> datagrams;
      auto* transport = dynamic_cast<ProbeTransport*>(loops_.get());
      if (transport == nullptr)
        transport = (datagrams = datagram_transport(*device_, resources_.path_of(0), remote)).get();
      probe_client(*transport, plan_->role.side, control.timeout, peer, stop);
    }
    if (!plan_->raw) resources_.connect(remote);
    if (auto again = peer.connected(); !again.empty() && again != remote) {
      remote = std::move(again);
      resources_.set_remote(remote);
    }
    return remote;
  }

  [[nodiscard]] ConnectionInfo info() const override {
    const QpCaps& caps = resources_.qp_set().caps;
    ConnectionInfo info{.posting = caps.posting,
                        .inline_bytes = caps.inline_bytes,
                        .outstanding_reads = caps.outstanding_reads,
                        .has_static_rate = caps.has_static_rate,
                        .peer_receive_depth = resources_.qp_set().qps.front().peer_depth,
                        .gpu_registration = resources_.buffers().gpu_registration()};
    for (const Port& port : resources_.ports()) info.ports.push_back(port.info());
    return info;
  }

  [[nodiscard]] LoopSource& loops() override { return *loops_; }

 private:
  std::shared_ptr<Device> device_;
  const StreamPlan* plan_;
  std::optional<CmRoute> route_;
  Resources resources_;
  std::unique_ptr<LoopSource> loops_;
};

}  // namespace

VerbsBackend::VerbsBackend(DeviceSelector selector, MakeLoops make_loops)
    : selector_(std::move(selector)),
      make_loops_(make_loops),
      device_(open_context(0)),
      port_selector_(port_selector_for(selector_, *device_)),
      ports_{selector_.test.raw ? inspect_raw_port(*device_, port_selector_)
                                : inspect_port(*device_, port_selector_)} {
  for (std::size_t index = 1; index < selector_.names.size(); ++index)
    ports_.push_back(inspect_port(*open_context(index), port_selector_));
}

std::unique_ptr<Device> VerbsBackend::open_context(std::size_t index) const {
  const auto& name = selector_.names.at(index);
  const auto& route = selector_.route;
  if (!route) return selector_.test.raw ? open_raw_device(name) : open_device(name);
  const bool is_elsewhere = name && *name != route->device;
  if (is_elsewhere || selector_.port.value_or(route->port) != route->port)
    throw Error(
        fmt::format("rdma_cm connects through port {} of {}", route->port, route->device),
        fmt::format("that is not the one that {} names",
                    is_elsewhere ? "--ib-dev (-d)" : "--ib-port (-i)"),
        "have the client name the address of the server's port, and give each port an address");
  return open_cm_device(route->device);
}

std::vector<PortInfo> VerbsBackend::ports() const {
  std::vector<PortInfo> infos(ports_.size());
  std::ranges::transform(ports_, infos.begin(), &Port::info);
  if (RawPort* port = device_->raw())
    if (const auto interface = port->interface(infos.front().number))
      infos.front().interface = interface->name;
  return infos;
}

std::unique_ptr<Connection> VerbsBackend::open(const StreamPlan& plan,
                                               const ConnectionRequest& request) {
  std::unique_lock lock(opening_);
  std::shared_ptr<Device> device = request.needs_own_context ? device_->open_sibling() : device_;
  if (!device) device = open_context(request.device);
  std::vector<Port> ports = ports_for(plan, *device, request.device);
  lock.unlock();
  return std::make_unique<VerbsConnection>(device, std::move(ports), plan, request, make_loops_,
                                           selector_.route);
}

std::vector<Port> VerbsBackend::ports_for(const StreamPlan& plan, Device& device,
                                          std::size_t index) const {
  const Port& found = ports_.at(index);
  if (plan.raw) return {found};
  PortSelector selector = port_selector_;
  selector.gid.kind = plan.path.gid_kind;
  if (plan.workload.multicast) selector.gid.index = plan.path.gid_index;
  // soft0's GID differs between contexts, so another context's port must be inspected again.
  const bool is_as_found =
      &device == device_.get() && plan.path.gid_index == found.capabilities.gid_index;
  // The plan's GID index applies to the first port only. Routing may have changed it.
  PortSelector first = selector;
  if (index == 0 && plan.path.gid_index) first.gid.index = plan.path.gid_index;
  std::vector ports{is_as_found ? found : inspect_port(device, first)};
  if (!plan.workload.dual_port) return ports;

  ++selector.number;
  if (ports.emplace_back(inspect_port(device, selector)).capabilities.active_mtu_bytes <
      plan.path.mtu_bytes)
    throw Error("--dualport (-O) cannot run", "port 2 has a smaller MTU than port 1",
                "lower --mtu (-m)");
  return ports;
}

void VerbsBackend::prefer_source(Capabilities& capabilities, const SocketAddress& source) {
  follow_route(capabilities, ports_.front().usable_gids, gid_of(source));
}

void VerbsBackend::try_gpu(const Gpu& gpu, const GpuPlan& plan) const {
  const Handle<ibv_pd> pd(device_->create_pd(), Release{device_.get()});
  if (!pd) throw system_failure("cannot create a protection domain", errno);
  const auto buffer = gpu.runtime->allocate(gpu.facts, gpu_page_bytes);
  static_cast<void>(
      register_gpu_buffer(*device_, pd.get(), *gpu.runtime, *buffer, plan, IBV_ACCESS_LOCAL_WRITE));
}

void VerbsBackend::add_conditions(const StreamPlan& plan, Conditions& conditions) const {
  if (plan.workload.test.is_latency() && plan.role.sends && lacks_blueflame(*device_))
    conditions.no_blueflame = 1;
}

Error VerbsBackend::diagnose(const Error& reason, const StreamPlan& plan, const Setup& setup,
                             ControlProtocol& peer) const {
  return diagnose_path(reason, plan, setup, *device_, peer);
}

}  // namespace perftest
