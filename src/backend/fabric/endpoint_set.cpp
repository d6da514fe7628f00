#include "backend/fabric/endpoint_set.h"

#include <rdma/fi_atomic.h>

#include <algorithm>

#include "backend/fabric/providers.h"
#include "memory/message_buffer.h"

namespace perftest {
namespace {

// The peer gets only the access that the test needs.
std::uint64_t remote_access_for(Operation operation) {
  if (is_atomic(operation)) return FI_REMOTE_READ | FI_REMOTE_WRITE;
  if (operation == Operation::read) return FI_REMOTE_READ;
  return operation == Operation::write ? FI_REMOTE_WRITE : 0;
}

// FI_ATOMIC does not say which operations there are.
void require_atomic(fid_ep& ep, Operation operation) {
  std::size_t count = 0;
  const bool adds = operation == Operation::fetch_add;
  if ((adds ? fi_fetch_atomicvalid(&ep, FI_UINT64, FI_SUM, &count)
            : fi_compare_atomicvalid(&ep, FI_UINT64, FI_CSWAP, &count)) != 0)
    throw Error(
        "this atomic operation cannot run",
        std::string("the provider lacks ") + (adds ? "FI_SUM" : "FI_CSWAP") + " on FI_UINT64")
        .as_unsupported();
}

}  // namespace

void take_refusal(EndpointSet& set, ssize_t code) {
  if (code != -FI_EAGAIN) throw fabric_failure("libfabric refused a request", code).on_path();
  set.progress();
}

Fid<fid_fabric> open_fabric_of(const fi_info& info) {
  return open_fid<fid_fabric>("open the fabric", [&](fid_fabric** fabric) {
    return fabric_library().fabric(info.fabric_attr, fabric, nullptr);
  });
}

Fid<fid_domain> open_domain(fid_fabric& fabric, fi_info& info) {
  return open_fid<fid_domain>("open the domain", [&](fid_domain** domain) {
    return fi_domain(&fabric, &info, domain, nullptr);
  });
}

// An unsignalled message may complete after the signalled one that has made room for another, so
// there are twice as many sends as the depth.
EndpointSet::EndpointSet(Info info, const StreamPlan& plan, const ConnectionRequest& request)
    : plan_(&plan),
      gpu_(request.gpu),
      info_(std::move(info)),
      quirks_(quirks_of(provider_of(*info_))),
      send_header_{prefixes_of(*info_).send, plan.fabric->sends_number_in_front},
      recv_header_{prefixes_of(*info_).receive, plan.fabric->sends_number_in_front},
      header_bytes_(std::max(send_header_.bytes(), recv_header_.bytes())),
      most_sends_(std::size_t{2} * plan.queues.send_depth * plan.workload.qps),
      most_receives_((std::size_t{plan.queues.receive_depth} + 1 + FabricPlan::credit_receives) *
                     plan.workload.qps),
      requests_(Mapping::anonymous(round_up(
          (most_sends_ + most_receives_) * RequestPool::stride_for(header_bytes_), page_bytes()))),
      sends_(room_for_requests(0, most_sends_), header_bytes_),
      receives_(room_for_requests(most_sends_, most_receives_), header_bytes_),
      fabric_(open_fabric_of(*info_)),
      domain_(open_domain(*fabric_, *info_)),
      send_cq_(*domain_, most_sends_ + Queues::poll_batch, plan.queues.events),
      recv_cq_(
          *domain_,
          most_receives_ + (quirks_.completes_on_recv_cq ? most_sends_ : 0) + Queues::poll_batch,
          plan.queues.events) {
  endpoints_.reserve(plan.workload.qps);
  allocate_buffers(request);
}

// A region must outlive the requests that use it, but one that is bound must go before its
// endpoint.
EndpointSet::~EndpointSet() {
  if (binds_regions_to_endpoints(*info_)) regions_.clear();
}

std::span<std::byte> EndpointSet::room_for_requests(std::size_t first, std::size_t count) const {
  const std::size_t stride = RequestPool::stride_for(header_bytes_);
  return {requests_.data() + (first * stride), count * stride};
}

void EndpointSet::allocate_buffers(const ConnectionRequest& request) {
  const MemoryPlan& memory = plan_->memory;
  const std::uint32_t qps = plan_->workload.qps;
  const std::uint64_t parts = memory.mr_per_qp || binds_regions_to_endpoints(*info_) ? qps : 1;
  const std::uint64_t sharers = qps / parts;
  for (std::uint64_t index = 0; index < parts; ++index) {
    Buffer& part = *parts_.emplace_back(
        gpu_ != nullptr ? gpu_->runtime->allocate(gpu_->facts, memory.buffer_bytes / parts)
                        : message_buffer(memory, index, parts, false));
    fill_message_buffer(part, sharers, *plan_, request.payload);
    const std::uint64_t start = address_of(part.memory().data) + memory.offset_bytes;
    for (std::uint64_t place = 0; place < sharers; ++place)
      buffers_.push_back(
          {.send = start + (place * memory.send_buf_bytes),
           .recv = start + (sharers * memory.send_buf_bytes) + (place * memory.recv_buf_bytes),
           .copier = part.memory().copier});
  }
}

fid_av& EndpointSet::open_av() {
  fi_av_attr attributes{.type = FI_AV_TABLE, .count = plan_->workload.qps};
  av_ = open_fid<fid_av>("open an address vector", [&](fid_av** av) {
    return fi_av_open(domain_.get(), &attributes, av, nullptr);
  });
  return *av_;
}

fid_eq& EndpointSet::open_eq() {
  fi_eq_attr attributes{.size = 64, .wait_obj = FI_WAIT_NONE};
  eq_ = open_fid<fid_eq>("open an event queue", [&](fid_eq** eq) {
    return fi_eq_open(fabric_.get(), &attributes, eq, nullptr);
  });
  return *eq_;
}

Endpoint& EndpointSet::add_endpoint(fi_info& info, fid& av_or_eq) {
  fid_ep* const ep =
      eps_.emplace_back(open_fid<fid_ep>("open an endpoint",
                                         [&](fid_ep** made) {
                                           return fi_endpoint(domain_.get(), &info, made, nullptr);
                                         }))
          .get();
  check_fabric_call(fi_ep_bind(ep, &av_or_eq, 0), "bind an endpoint");
  check_fabric_call(fi_ep_bind(ep, &send_cq_.cq().fid, FI_TRANSMIT), "bind a completion queue");
  check_fabric_call(fi_ep_bind(ep, &recv_cq_.cq().fid, FI_RECV), "bind a completion queue");
  check_fabric_call(fi_enable(ep), "enable an endpoint");
  if (const Operation operation = plan_->workload.operation(); is_atomic(operation))
    require_atomic(*ep, operation);
  return endpoints_.emplace_back(Endpoint{.ep = ep});
}

void EndpointSet::register_buffers(std::span<QpAddress> own) {
  const std::size_t sharers = endpoints_.size() / parts_.size();
  std::size_t buffer = 0;
  std::size_t requests = 0;
  for (std::size_t qp = 0; qp < endpoints_.size(); ++qp) {
    Endpoint& endpoint = endpoints_[qp];
    const auto add = [&](RegionRequest request) {
      request.endpoint = endpoint.ep;
      regions_.emplace_back(*domain_, *info_, request);
      return regions_.size() - 1;
    };
    if (qp % sharers == 0)
      buffer = add({.memory = parts_[qp / sharers]->memory(),
                    .remote_access = remote_access_for(plan_->workload.operation()),
                    .gpu = gpu_,
                    .gpu_plan = gpu_ != nullptr ? &*plan_->memory.gpu : nullptr});
    if (qp == 0 || binds_regions_to_endpoints(*info_))
      requests = add({.memory = {requests_.data(), requests_.size()}});
    endpoint.descriptor = regions_[buffer].descriptor();
    endpoint.requests_descriptor = regions_[requests].descriptor();
    if (plan_->workload.test.verb == Verb::send) continue;
    own[qp].key = regions_[buffer].key();
    own[qp].address = regions_[buffer].remote_address(buffers_[qp].recv);
  }
}

void EndpointSet::set_remote_buffers(std::span<const QpAddress> remote) {
  for (std::size_t qp = 0; qp < endpoints_.size(); ++qp) {
    endpoints_[qp].key = remote[qp].key;
    buffers_[qp].remote = remote[qp].address;
  }
}

}  // namespace perftest
