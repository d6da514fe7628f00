#include <fmt/format.h>

#include <algorithm>

#include "backend/fabric/endpoint_name.h"
#include "backend/fabric/endpoint_set.h"
#include "backend/fabric/fabric_connection.h"
#include "backend/fabric/fabric_port.h"
#include "backend/fabric/open_fabric.h"
#include "backend/fabric/providers.h"

namespace perftest {
namespace {

// An IPv4 address is given as such, even where an IPv6 socket maps it. A scope is left out.
std::string plain_text_of(const SocketAddress& address) {
  constexpr std::string_view mapped = "::ffff:";
  const std::string text = address.host();
  if (text.starts_with(mapped) && text.find('.') != std::string::npos)
    return text.substr(mapped.size());
  return text.substr(0, text.find('%'));
}

// Higher is better. The control connection's own address is known to reach the peer.
int rank_of(const fi_info& info, const std::string& source) {
  const auto address =
      ip_address_in(info, {static_cast<const std::uint8_t*>(info.src_addr), info.src_addrlen});
  if (!address) return 1;
  const std::string text = plain_text_of(*address);
  if (text == source) return 4;
  const bool is_from_loopback = source.starts_with("127.") || source == "::1";
  if (text.starts_with("fe80:") || (is_loopback(*address) && !is_from_loopback)) return 0;
  if (address->is_ipv6() != (source.find(':') != std::string::npos)) return 1;
  return is_loopback(*address) == is_from_loopback ? 3 : 2;
}

ProviderQuery query_for(const StreamPlan& plan, bool has_device_memory) {
  const FabricPlan& fabric = *plan.fabric;
  const Workload& workload = plan.workload;
  const bool needs_order =
      workload.verifies && workload.test.verb == Verb::atomic && fabric.agreed.orders_atomics;
  // rxm passes only FI_TRANSMIT_COMPLETE on to the provider below it, and delivery includes that.
  const std::uint64_t implied =
      fabric.completion == CompletionLevel::delivery ? FI_TRANSMIT_COMPLETE : 0;
  return {.provider = fabric.agreed.provider,
          .type = workload.transport,
          .caps = caps_for(workload.test.verb, has_device_memory) |
                  (fabric.is_tagged || fabric.has_credits ? FI_TAGGED : 0),
          .op_flags = flag_of(fabric.completion) | implied,
          .msg_order = needs_order ? atomic_order : 0,
          .needs_cq_data = workload.immediate && !fabric.sends_number_in_front};
}

void refuse_for_quirks(const StreamPlan& plan) {
  const Workload& workload = plan.workload;
  const ProviderQuirks quirks = quirks_of(plan.fabric->agreed.provider);
  if (workload.verifies && workload.test.verb == Verb::atomic && quirks.mistakes_operands)
    throw Error("--verify cannot check these atomics",
                "before libfabric 2.2, the verbs provider sends a wrong operand",
                "use a newer libfabric, or --connection (-c) RDM")
        .as_unsupported();
  if (needs_short_calls(plan, quirks) &&
      (plan.queues.post_list > 1 || plan.needs_acknowledgements()))
    throw Error(plan.queues.post_list > 1 ? "--post_list (-l) cannot run"
                                          : "--completion inject cannot run",
                "this provider takes these messages only in calls that have no flags")
        .as_unsupported();
}

class FabricBackend final : public Backend {
 public:
  explicit FabricBackend(const DeviceSelector& selector)
      : has_device_memory_(selector.has_device_memory) {
    if (selector.test.verb == Verb::write && (selector.test.is_latency() || selector.has_immediate))
      ask_for_write_data();
    for (const auto& name : selector.names)
      ports_.push_back(
          find_fabric_port(name.value(), caps_for(selector.test.verb, has_device_memory_)));
  }

  [[nodiscard]] std::vector<PortInfo> ports() const override { return ports_; }

  [[nodiscard]] std::unique_ptr<Connection> open(const StreamPlan& plan,
                                                 const ConnectionRequest& request) override {
    const PortInfo& port = ports_.at(request.device);
    refuse_for_quirks(plan);
    ProviderQuery query = query_for(plan, has_device_memory_);
    Info info = best_entry(port, query);
    // udp lists no completion level, although its one level is transmit.
    if (!info && query.type == Transport::dgram && query.op_flags == FI_TRANSMIT_COMPLETE) {
      query.op_flags = 0;
      info = best_entry(port, query);
    }
    if (!info)
      throw Error(port.device + " cannot run this test",
                  "it has each capability that the test needs, but not all of them at once",
                  "FI_LOG_LEVEL=info says which conflict")
          .as_unsupported();
    info->tx_attr->op_flags = query.op_flags;
    return open_fabric_connection(std::move(info), port, plan, request);
  }

  void prefer_source(Capabilities& /*capabilities*/, const SocketAddress& source) override {
    source_ = plain_text_of(source);
  }

  void try_gpu(const Gpu& gpu, const GpuPlan& plan) const override {
    const PortInfo& port = ports_.front();
    const Info info = best_entry(port, {.provider = port.capabilities.provider,
                                        .caps = caps_for(Verb::send, has_device_memory_)});
    if (!info) throw Error("GPU memory cannot run", port.device + " lacks FI_HMEM");
    const Fid<fid_fabric> fabric = open_fabric_of(*info);
    const Fid<fid_domain> domain = open_domain(*fabric, *info);
    const auto buffer = gpu.runtime->allocate(gpu.facts, gpu_page_bytes);
    const Region region(*domain, *info,
                        {.memory = buffer->memory(), .gpu = &gpu, .gpu_plan = &plan});
  }

  // A peer's death may reach the endpoint before the control connection.
  [[nodiscard]] Error diagnose(const Error& reason, const StreamPlan& /*plan*/, const Setup& setup,
                               ControlProtocol& peer) const override {
    static_cast<void>(peer.exchange_probe_reports({}));
    if (const auto absence = peer.absence()) return *absence;
    const FabricSetup& fabric = setup.fabric.value();
    return Error(fmt::format("{}; the path is from {} to {}, over {}", reason.what(),
                             fabric.local.front(), fabric.remote.front(), fabric.provider),
                 {},
                 "check the path, and that the peer still runs; FI_LOG_LEVEL=warn may say more");
  }

 private:
  [[nodiscard]] Info best_entry(const PortInfo& port, const ProviderQuery& query) const {
    const auto domain = FabricName::in(port.device).value().domain;
    ProviderEntries entries = find_entries(query);
    std::erase_if(entries.each, [&](const fi_info* info) {
      // The port's rate, counters and NUMA node are those of one adapter.
      return provider_of(*info) != query.provider ||
             (domain && domain != info->domain_attr->name) ||
             (!port.sysfs_path.empty() && sysfs_path_of(*info) != port.sysfs_path);
    });
    if (entries.each.empty()) return nullptr;
    return copy_of(std::ranges::max(
        entries.each, {}, [this](const fi_info* info) { return rank_of(*info, source_); }));
  }

  bool has_device_memory_;
  std::vector<PortInfo> ports_;
  std::string source_ = "127.0.0.1";  // With --loopback the control connection has no address.
};

}  // namespace

std::unique_ptr<Backend> open_fabric(const DeviceSelector& selector) {
  if (!FabricName::in(selector.names.front().value_or(""))) return nullptr;
  return std::make_unique<FabricBackend>(selector);
}

}  // namespace perftest
