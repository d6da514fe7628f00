#pragma once

#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <optional>

namespace perftest {

// Enhanced connection establishment, in which two adapters agree on vendor options such as their
// congestion control. librdmacm negotiates it only for QPs of its own, so for ours these are the
// steps of rdma_set_local_ece(3). They do nothing on a device that has no ECE.
class EceNegotiation {
 public:
  EceNegotiation(rdma_cm_id* id, ibv_qp* qp);

  // The client calls `offer` before rdma_connect, and `adopt_reply` before its QP changes state.
  void offer();
  void adopt_reply();

  // The server calls `adopt_request` before its QP changes state, and `reply` before rdma_accept.
  void adopt_request();
  void reply();

 private:
  [[nodiscard]] ibv_ece remote() const;
  void adopt(const ibv_ece& remote);

  rdma_cm_id* id_;
  ibv_qp* qp_;
  std::optional<ibv_ece> local_;
};

}  // namespace perftest
