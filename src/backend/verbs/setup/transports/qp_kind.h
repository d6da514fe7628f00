#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "backend/verbs/setup/connection.h"
#include "backend/verbs/setup/qp_set.h"

namespace perftest {

// XRC and DC have one QP that sends and another that is sent to.
enum class QpEnd : std::uint8_t { whole, initiator, target };

// How the QPs of one transport are made, and joined by hand. As it stands: RC, UC and UD.
class QpKind {
 public:
  QpKind(Device& device, const StreamPlan& plan) : device_(&device), plan_(&plan) {}
  QpKind(const QpKind&) = delete;
  QpKind& operator=(const QpKind&) = delete;
  virtual ~QpKind() = default;

  // These two fail as verbs do.
  virtual ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr& attributes, ibv_cq* /*arrivals*/) {
    return device_->create_srq(pd, attributes);
  }
  virtual ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes, QpEnd /*end*/) {
    return device_->create_qp(attributes);
  }

  // Before the addresses are exchanged. It completes `own`.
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
  // What each of the QP's requests says of its destination.
  virtual void set_remote(QpContext& qp_context, const QpAddress& remote) const {
    qp_context.remote_qpn = remote.qp_number;
  }

  // Each request names an address handle.
  [[nodiscard]] virtual bool is_addressed() const {
    return plan_->workload.transport == Transport::ud;
  }
  // A side that sends nothing must still hold an address handle for its peer.
  [[nodiscard]] virtual bool target_needs_ah() const { return false; }

 protected:
  // libibverbs' context. Throws for a built-in device.
  [[nodiscard]] ibv_context* adapter() const;

  Device* device_;
  const StreamPlan* plan_;
};

[[nodiscard]] std::unique_ptr<QpKind> qp_kind_for(Device& device, const StreamPlan& plan);

[[nodiscard]] std::unique_ptr<QpKind> xrc_qps(Device& device, const StreamPlan& plan);
// These two are in builds that have their provider's library.
[[nodiscard]] std::unique_ptr<QpKind> dc_qps(Device& device, const StreamPlan& plan);
[[nodiscard]] std::unique_ptr<QpKind> srd_qps(Device& device, const StreamPlan& plan);

}  // namespace perftest
