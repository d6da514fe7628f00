#include "backend/fabric/fabric_connection.h"

#include <sys/mman.h>

#include <algorithm>
#include <tuple>

#include "backend/fabric/connect.h"
#include "backend/fabric/fabric_loops.h"
#include "backend/fabric/providers.h"

namespace perftest {
namespace {

// shm names a file in /dev/shm after each endpoint, and a killed process would leave it there. Once
// each side has heard from the other, both have mapped it, and the name is of no more use.
void remove_shm_file(const fi_info& info, const EndpointName& name) {
  constexpr std::string_view scheme = "fi_shm://";
  if (const std::string text = show_name(info, name);
      provider_of(info) == "shm" && text.starts_with(scheme))
    shm_unlink(text.substr(scheme.size()).c_str());
}

class FabricConnection final : public Connection {
 public:
  FabricConnection(Info info, PortInfo port, const StreamPlan& plan,
                   const ConnectionRequest& request)
      : port_(std::move(port)),
        set_(std::make_unique<EndpointSet>(std::move(info), plan, request)),
        loops_(make_fabric_loops(*set_)),
        own_(plan.workload.qps) {}

  ~FabricConnection() override {
    std::optional<Stop::LibraryCall> call;
    if (stop_ != nullptr) call.emplace(*stop_);
    loops_.reset();
    // The result is not written yet, so a crash would cost more than the leak.
    if (stop_ != nullptr && stop_->raised() && set_->plan().fabric->must_be_idle_to_close() &&
        set_->plan().workload.test.verb == Verb::send)
      std::ignore = set_.release();
    set_.reset();
  }

  [[nodiscard]] std::span<const QpAddress> addresses() const override { return own_; }

  std::vector<QpAddress> connect(ControlProtocol& peer, const Control& control,
                                 const Stop& stop) override {
    stop_ = &stop;
    const Stop::LibraryCall call(stop);
    const ConnectContext context{set_.get(), &peer, &control, &stop};
    if (set_->plan().workload.transport == Transport::msg)
      connect_by_events(context, own_);
    else
      connect_by_address_vector(context, own_);
    set_->register_buffers(own_);
    greet_peer(context);
    loops_->start();
    theirs_ = peer.exchange_addresses(own_);
    set_->set_remote_buffers(theirs_);
    for (const QpAddress& address : own_) remove_shm_file(set_->info(), address.opaque);
    return theirs_;
  }

  [[nodiscard]] ConnectionInfo info() const override {
    const StreamPlan& plan = set_->plan();
    const fi_info& info = set_->info();
    FabricSetup fabric{
        .provider = provider_of(info),
        .fabric = info.fabric_attr->name == nullptr ? "" : info.fabric_attr->name,
        .domain = info.domain_attr->name,
        .version = fabric_library().version_text(),
        .progress = info.domain_attr->data_progress == FI_PROGRESS_AUTO ? "auto" : "manual"};
    for (const QpAddress& address : own_) fabric.local.push_back(show_name(info, address.opaque));
    for (const QpAddress& address : theirs_)
      fabric.remote.push_back(show_name(info, address.opaque));
    std::optional<Registration> registration;
    if (const auto& gpu = plan.memory.gpu)
      registration = gpu->memory == CudaMemory::host ? Registration::host : Registration::hmem;
    return {.posting = Posting::fabric,
            .inline_bytes = static_cast<std::uint32_t>(
                std::min<std::size_t>(plan.queues.inline_bytes, info.tx_attr->inject_size)),
            .outstanding_reads = plan.queues.outstanding_reads,
            .gpu_registration = registration,
            .ports = {port_},
            .fabric = std::move(fabric)};
  }

  [[nodiscard]] LoopSource& loops() override { return *loops_; }

 private:
  PortInfo port_;
  std::unique_ptr<EndpointSet> set_;
  std::unique_ptr<FabricLoops> loops_;
  std::vector<QpAddress> own_;
  std::vector<QpAddress> theirs_;
  const Stop* stop_ = nullptr;
};

}  // namespace

std::unique_ptr<Connection> open_fabric_connection(Info info, PortInfo port, const StreamPlan& plan,
                                                   const ConnectionRequest& request) {
  return std::make_unique<FabricConnection>(std::move(info), std::move(port), plan, request);
}

}  // namespace perftest
