#pragma once

#include <rdma/fi_endpoint.h>

#include <boost/core/noncopyable.hpp>
#include <memory>
#include <vector>

#include "backend/backend.h"
#include "backend/fabric/completion_queue.h"
#include "backend/fabric/provider_quirks.h"
#include "backend/fabric/region.h"
#include "backend/fabric/request_pool.h"

namespace perftest {

// One endpoint as the data path sees it. It plays the part of a QP.
struct Endpoint {
  fid_ep* ep = nullptr;
  fi_addr_t peer = FI_ADDR_UNSPEC;
  void* descriptor = nullptr;  // This one covers both of its buffers.
  void* requests_descriptor = nullptr;
  std::uint64_t key = 0;  // This is the peer's.
};

[[nodiscard]] Fid<fid_fabric> open_fabric_of(const fi_info& info);
[[nodiscard]] Fid<fid_domain> open_domain(fid_fabric& fabric, fi_info& info);

// One thread's domain, with its buffers, CQs and endpoints. Threads share nothing, so the provider
// needs no locks.
class EndpointSet : boost::noncopyable {
 public:
  EndpointSet(Info info, const StreamPlan& plan, const ConnectionRequest& request);
  ~EndpointSet();

  // Opens and enables the next endpoint. `av_or_eq` is its address vector, or its event queue.
  Endpoint& add_endpoint(fi_info& info, fid& av_or_eq);
  [[nodiscard]] fid_av& open_av();
  [[nodiscard]] fid_eq& open_eq();

  // Registers the buffers once all the endpoints exist, and adds how the peer reaches each.
  void register_buffers(std::span<QpAddress> own);
  void set_remote_buffers(std::span<const QpAddress> remote);

  [[nodiscard]] const StreamPlan& plan() const { return *plan_; }
  [[nodiscard]] fi_info& info() const { return *info_; }
  [[nodiscard]] const ProviderQuirks& quirks() const { return quirks_; }
  [[nodiscard]] fid_fabric& fabric() const { return *fabric_; }
  [[nodiscard]] std::span<Endpoint> endpoints() { return endpoints_; }
  [[nodiscard]] std::span<const QpBuffers> buffers() const { return buffers_; }
  [[nodiscard]] HeaderLayout send_header() const { return send_header_; }
  [[nodiscard]] HeaderLayout recv_header() const { return recv_header_; }

  [[nodiscard]] SendCq& send_cq() { return send_cq_; }
  [[nodiscard]] RecvCq& recv_cq() { return recv_cq_; }
  [[nodiscard]] RequestPool& sends() { return sends_; }
  [[nodiscard]] RequestPool& receives() { return receives_; }

  // Either CQ may be what holds the provider up.
  void progress() {
    send_cq_.progress();
    recv_cq_.progress();
  }

 private:
  void allocate_buffers(const ConnectionRequest& request);
  [[nodiscard]] std::span<std::byte> room_for_requests(std::size_t first, std::size_t count) const;

  // Each member is declared after those it depends on, so it is destroyed before them.
  const StreamPlan* plan_;
  const Gpu* gpu_;
  Info info_;
  ProviderQuirks quirks_;
  HeaderLayout send_header_;
  HeaderLayout recv_header_;
  std::uint32_t header_bytes_;  // Each request has room for the longer of the two.
  std::size_t most_sends_;
  std::size_t most_receives_;
  Mapping requests_;
  RequestPool sends_;
  RequestPool receives_;
  std::vector<std::unique_ptr<Buffer>> parts_;
  std::vector<QpBuffers> buffers_;
  Fid<fid_fabric> fabric_;
  Fid<fid_eq> eq_;
  Fid<fid_domain> domain_;
  std::vector<Region> regions_;
  SendCq send_cq_;
  RecvCq recv_cq_;
  Fid<fid_av> av_;
  std::vector<Fid<fid_ep>> eps_;
  std::vector<Endpoint> endpoints_;
};

// Makes progress after -FI_EAGAIN, and throws for any other code.
[[gnu::cold]] void take_refusal(EndpointSet& set, ssize_t code);

}  // namespace perftest
