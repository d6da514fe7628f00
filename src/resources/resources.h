#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <utility>
#include <vector>

#include "resources/cm_connection.h"
#include "resources/multicast.h"
#include "resources/regions.h"
#include "resources/transports/qp_kind.h"

namespace perftest {

// One worker's buffers and verbs objects.
class Resources {
 public:
  // With two ports, the second has the second half of the lanes.
  Resources(Device& device, std::vector<Port> ports, const Plan& plan, Supplies supplies);

  // One for each QP. Where XRC or DC has both ends of a lane here, all the initiators come first.
  [[nodiscard]] std::span<const Endpoint> endpoints() const { return endpoints_; }
  [[nodiscard]] const std::vector<Port>& ports() const { return ports_; }
  [[nodiscard]] const Regions& regions() const { return regions_; }
  [[nodiscard]] const Lanes& lanes() const { return lanes_; }
  [[nodiscard]] Path path_of(std::uint32_t lane) const;

  // For -R, before `connect`: the first, on a server, before its client starts the second.
  void start_cm(const CmRoute& route, const Stop& stop) { cm_.emplace(*plan_, route, stop); }
  void join_through_cm() { cm_->join(lanes_, working_domain()); }

  // Lane i is joined to the peer's lane i.
  void connect(std::span<const Endpoint> remote);
  // Again, for a peer that has only now told its DC targets' numbers.
  void aim(std::span<const Endpoint> remote);

 private:
  struct Qp {
    Handle<ibv_qp> handle;
    QpEnd end;
    std::uint32_t lane;
  };

  // QPs with the same key share an address handle.
  struct AhKey {
    std::size_t port;
    std::uint32_t flow_label;
    std::uint32_t lane;

    friend auto operator<=>(const AhKey&, const AhKey&) = default;
  };

  template <class Object>
  Handle<Object> own(Object* object, const char* name) const;
  [[nodiscard]] ibv_pd* working_domain() const {
    return (lockless_domain_ ? lockless_domain_ : domain_).get();
  }
  [[nodiscard]] std::size_t port_of(std::uint32_t lane) const {
    return lane * ports_.size() / plan_->workload.qps;
  }

  [[nodiscard]] std::size_t partner_of(std::size_t qp) const;
  void create_queues();
  void create_qps();
  void add_qp(Handle<ibv_qp> qp, QpEnd end, std::uint32_t index);
  [[nodiscard]] ibv_ah* destination_for(std::uint32_t lane, const Endpoint& remote);
  void confirm_static_rate();

  // Each comes after what it needs, and so goes before it.
  Device* device_;
  const Plan* plan_;
  std::vector<Port> ports_;
  Handle<ibv_pd> domain_;
  Handle<ibv_pd> lockless_domain_;
  std::unique_ptr<QpKind> kind_;
  Regions regions_;
  Handle<ibv_comp_channel> events_;
  Handle<ibv_cq> sent_;
  Handle<ibv_cq> received_;
  Handle<ibv_srq> shared_receives_;
  std::map<AhKey, Handle<ibv_ah>> destinations_;
  std::vector<Qp> qps_;
  std::optional<Multicast> multicast_;
  std::optional<CmConnection> cm_;
  std::vector<Endpoint> endpoints_;
  Lanes lanes_;
  std::random_device entropy_;
};

}  // namespace perftest
