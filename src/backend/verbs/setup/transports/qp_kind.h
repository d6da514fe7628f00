#pragma once

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <memory>
#include <optional>

#include "backend/verbs/setup/connection.h"
#include "backend/verbs/setup/qp_set.h"

namespace perftest {

// XRC and DC have one QP that sends and another that is sent to.
enum class QpEnd : std::uint8_t { whole, initiator, target };

// Creates and connects one transport's QPs, without rdma_cm. The base class handles RC, UC and UD.
class QpKind : boost::noncopyable {
 public:
  QpKind(Device& device, const StreamPlan& plan) : device_(&device), plan_(&plan) {}
  virtual ~QpKind() = default;

  // `create_srq` and `create_qp` return null with errno set on failure.
  virtual ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr& attributes, ibv_cq* /*arrivals*/) {
    return device_->create_srq(pd, attributes);
  }
  virtual ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes, QpEnd /*end*/) {
    return device_->create_qp(attributes);
  }

  // Initialises the QP and completes `own`, before the addresses are exchanged.
  virtual void prepare(ibv_qp* qp, QpEnd /*end*/, const Path& path, QpAddress& own) {
    initialise_qp(*device_, qp, path,
                  is_addressed() ? std::nullopt : std::optional(qp_access(*plan_)));
    own.qp_number = qp->qp_num;
  }
  // It lowers `local.outstanding_reads` if the QP takes fewer.
  virtual void connect(ibv_qp* qp, QpEnd /*end*/, const Path& path, QpAddress& local,
                       const QpAddress& remote) {
    connect_qp(*device_, qp, path, local, remote);
  }
  // Stores the destination that each of the QP's work requests will name.
  virtual void set_remote(QpContext& qp_context, const QpAddress& remote) const {
    qp_context.remote_qpn = remote.qp_number;
  }

  // Returns true if each work request names an address handle.
  [[nodiscard]] virtual bool is_addressed() const {
    return plan_->workload.transport == Transport::ud;
  }
  // Returns true if a side that sends nothing must still hold an address handle for its peer.
  [[nodiscard]] virtual bool target_needs_ah() const { return false; }

 protected:
  // libibverbs' context. Throws for a built-in device.
  [[nodiscard]] ibv_context* adapter() const;

  Device* device_;
  const StreamPlan* plan_;
};

[[nodiscard]] std::unique_ptr<QpKind> qp_kind_for(Device& device, const StreamPlan& plan);

[[nodiscard]] std::unique_ptr<QpKind> xrc_qps(Device& device, const StreamPlan& plan);
// `dc_qps` exists only in builds with libmlx5, and `srd_qps` only in builds with libefa.
[[nodiscard]] std::unique_ptr<QpKind> dc_qps(Device& device, const StreamPlan& plan);
[[nodiscard]] std::unique_ptr<QpKind> srd_qps(Device& device, const StreamPlan& plan);

}  // namespace perftest
