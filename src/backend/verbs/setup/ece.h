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

  // The client's steps: before rdma_connect, and after the reply but before the QP moves on.
  void offer();
  void adopt_reply();

  // The server's steps: before its QP moves, and after that but before rdma_accept.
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
