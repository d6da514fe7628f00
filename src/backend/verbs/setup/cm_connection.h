#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <vector>

#include "backend/verbs/devices/system/cm.h"
#include "backend/verbs/setup/qp_set.h"
#include "workload/plan.h"

namespace perftest {

// Connects QPs through rdma_cm, as upstream perftest's -R does. The destructor disconnects them.
class CmConnection : boost::noncopyable {
 public:
  // A server starts to listen here.
  CmConnection(const StreamPlan& plan, const Control& control, CmRoute route, const Stop& stop);
  ~CmConnection();

  // Connects the QPs. On UD, it also sets the destination of each QP that sends.
  void join(QpSet& qp_set, ibv_pd* pd);
  // Frees the port for the next thread. On UD a request may be repeated until the client has
  // joined.
  void stop_listening() { listener_.reset(); }

 private:
  [[nodiscard]] bool is_datagram() const { return plan_->workload.transport == Transport::ud; }
  [[nodiscard]] CmEvent next_event() const;
  [[nodiscard]] rdma_conn_param conn_param_for(const ibv_qp* qp) const;
  void advance(rdma_cm_id* id, ibv_qp* qp, ibv_qp_state state, const rdma_conn_param& conn_param);
  void to_rts(rdma_cm_id* id, ibv_qp* qp, const rdma_conn_param& conn_param);
  void connect(QpContext& qp_context);
  void accept(QpSet& qp_set);
  void set_remote(QpContext& qp_context, ibv_ah_attr vector, std::uint32_t remote_qpn);
  void announce_address(const QpSet& qp_set) const;
  void learn_return_addresses(QpSet& qp_set);
  [[nodiscard]] ibv_wc await_completion(ibv_cq* cq) const;

  const StreamPlan* plan_;
  const Control* control_;
  CmRoute route_;
  const Stop* stop_;
  Device* device_ = nullptr;
  ibv_pd* pd_ = nullptr;
  CmEvents events_;
  CmId listener_;
  std::vector<CmId> ids_;
  std::vector<Handle<ibv_ah>> ahs_;
};

}  // namespace perftest
