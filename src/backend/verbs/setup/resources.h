#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "backend/verbs/setup/cm_connection.h"
#include "backend/verbs/setup/multicast.h"
#include "backend/verbs/setup/registered_buffers.h"
#include "backend/verbs/setup/transports/qp_kind.h"

namespace perftest {

// One worker's buffers and verbs objects.
class Resources {
 public:
  // With two ports, the second has the second half of the QPs.
  Resources(Device& device, std::vector<Port> ports, const StreamPlan& plan, BufferSources sources);

  // Each QP has one address. If XRC or DC has both ends on this side, the initiators come first.
  [[nodiscard]] std::span<const QpAddress> qp_addresses() const { return qp_addresses_; }
  [[nodiscard]] const std::vector<Port>& ports() const { return ports_; }
  [[nodiscard]] const RegisteredBuffers& buffers() const { return buffers_; }
  [[nodiscard]] const QpSet& qp_set() const { return qp_set_; }
  [[nodiscard]] Path path_of(std::uint32_t index) const;

  // With -R, call `start_cm` and then `join_through_cm` before `connect`. The server must have
  // returned from `start_cm` before the client joins.
  void start_cm(const Control& control, const CmRoute& route, const Stop& stop) {
    cm_.emplace(*plan_, control, route, stop);
  }
  void join_through_cm() { cm_->join(qp_set_, working_pd()); }
  void stop_listening() { cm_->stop_listening(); }

  // QP i is joined to the peer's QP i.
  void connect(std::span<const QpAddress> remote);
  // Sets the destinations again, for a peer that reports its DC target numbers late.
  void set_remote(std::span<const QpAddress> remote);

 private:
  struct Qp {
    Handle<ibv_qp> handle;
    QpEnd end;
    std::uint32_t index;
  };

  // QPs with the same key share an address handle.
  struct AhKey {
    std::size_t port;
    std::uint32_t flow_label;
    std::uint32_t index;

    friend auto operator<=>(const AhKey&, const AhKey&) = default;
  };

  template <class Object>
  Handle<Object> own(Object* object, const char* name) const;
  [[nodiscard]] ibv_pd* working_pd() const { return (lockless_pd_ ? lockless_pd_ : pd_).get(); }
  [[nodiscard]] std::size_t port_of(std::uint32_t index) const {
    return index * ports_.size() / plan_->workload.qps;
  }

  [[nodiscard]] std::size_t partner_of(std::size_t qp) const;
  void create_queues();
  void create_qps();
  void add_qp(Handle<ibv_qp> qp, QpEnd end, std::uint32_t index);
  [[nodiscard]] ibv_ah* ah_for(std::uint32_t index, const QpAddress& remote);
  void confirm_static_rate();

  // Each member is declared after those it depends on, so it is destroyed before them.
  Device* device_;
  const StreamPlan* plan_;
  std::vector<Port> ports_;
  Handle<ibv_pd> pd_;
  Handle<ibv_pd> lockless_pd_;
  std::unique_ptr<QpKind> kind_;
  RegisteredBuffers buffers_;
  Handle<ibv_comp_channel> events_;
  Handle<ibv_cq> send_cq_;
  Handle<ibv_cq> recv_cq_;
  Handle<ibv_srq> srq_;
  std::map<AhKey, Handle<ibv_ah>> ahs_;
  std::vector<Qp> qps_;
  std::optional<Multicast> multicast_;
  std::optional<CmConnection> cm_;
  std::vector<QpAddress> qp_addresses_;
  QpSet qp_set_;
  std::random_device entropy_;
};

}  // namespace perftest
