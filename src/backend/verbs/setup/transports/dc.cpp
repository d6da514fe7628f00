#include <infiniband/mlx5dv.h>

#include <cstdint>
#include <memory>

#include "backend/verbs/setup/transports/qp_kind.h"
#include "backend/verbs/setup/transports/reorder.h"
#include "util/error.h"

namespace perftest {
namespace {

constexpr std::uint64_t access_key = 0xffeeddcc;  // Upstream perftest uses this key.

// mlx5's dynamically connected transport. The kernel takes exactly these attributes at each step.
class DcQps final : public QpKind {
 public:
  DcQps(Device& device, const StreamPlan& plan) : QpKind(device, plan) {
    if (!mlx5dv_is_supported(adapter()->device))
      throw Error("--connection (-c) DC cannot run",
                  device.identity().name + " is not an mlx5 adapter")
          .as_unsupported();
  }

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes, QpEnd end) override {
    mlx5dv_qp_init_attr extra{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC};
    attributes.qp_type = IBV_QPT_DRIVER;
    attributes.cap.max_recv_wr = attributes.cap.max_recv_sge = 0;
    if (end == QpEnd::target) {
      extra.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCT;
      extra.dc_init_attr.dct_access_key = access_key;
      attributes.comp_mask = IBV_QP_INIT_ATTR_PD;
      attributes.send_ops_flags = 0;
      attributes.cap = {};
    } else {
      extra.dc_init_attr.dc_type = MLX5DV_DCTYPE_DCI;
      extra.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
      extra.create_flags = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE;
      attributes.srq = nullptr;
    }
    if (plan_->queues.reorders) {
      extra.comp_mask |= MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS;
      extra.create_flags |= reorder_flag();
    }
    return mlx5dv_create_qp(adapter(), &attributes, &extra);
  }

  // A target has its number only once it is ready to receive, for which it needs no peer.
  void prepare(ibv_qp* qp, QpEnd end, const Path& path, QpAddress& own) override {
    const bool is_target = end == QpEnd::target;
    ibv_qp_attr attributes{.qp_state = IBV_QPS_INIT,
                           .qp_access_flags = remote_access(*plan_),
                           .pkey_index = path.pkey_index,
                           .port_num = path.port};
    modify_qp(*device_, qp, attributes,
              IBV_QP_PKEY_INDEX | IBV_QP_PORT | (is_target ? IBV_QP_ACCESS_FLAGS : 0));
    if (is_target) {
      attributes = receiving_attributes(path, own, own);
      modify_qp(*device_, qp, attributes, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_MIN_RNR_TIMER);
    }
    own.qp_number = qp->qp_num;
  }

  void connect(ibv_qp* qp, QpEnd end, const Path& path, QpAddress& local,
               const QpAddress& remote) override {
    if (end == QpEnd::target) return;
    ibv_qp_attr attributes = receiving_attributes(path, local, remote);
    modify_qp(*device_, qp, attributes, IBV_QP_AV | IBV_QP_PATH_MTU);
    attributes = sending_attributes(path, local, remote);
    // Older kernels hold a DC initiator to RC's limit, where the adapter allows it more.
    const int rc_limit = device_->attributes().max_qp_rd_atom;
    if (attributes.max_rd_atomic > rc_limit) {
      if (device_->modify(qp, attributes, IBV_QP_STATE | reliable_sending) == 0) return;
      local.outstanding_reads = attributes.max_rd_atomic = static_cast<std::uint8_t>(rc_limit);
    }
    modify_qp(*device_, qp, attributes, reliable_sending);
  }

  void set_remote(QpContext& qp_context, const QpAddress& remote) const override {
    qp_context.remote_qpn = remote.qp_number;
    qp_context.provider = mlx5dv_qp_ex_from_ibv_qp_ex(qp_context.qp_ex);
    qp_context.address = [](const QpContext& own) {
      mlx5dv_wr_set_dc_addr(static_cast<mlx5dv_qp_ex*>(own.provider), own.ah, own.remote_qpn,
                            access_key);
    };
  }

  [[nodiscard]] bool is_addressed() const override { return true; }
};

}  // namespace

std::unique_ptr<QpKind> dc_qps(Device& device, const StreamPlan& plan) {
  return std::make_unique<DcQps>(device, plan);
}

}  // namespace perftest
