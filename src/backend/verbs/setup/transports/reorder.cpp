#include "backend/verbs/setup/transports/reorder.h"

#if HAVE_REORDER
#include <infiniband/mlx5dv.h>
#endif

namespace perftest {

#if HAVE_REORDER

namespace {

class ReorderingQps final : public QpKind {
 public:
  using QpKind::QpKind;

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes, QpEnd /*end*/) override {
    mlx5dv_qp_init_attr extra{.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                              .create_flags = reorder_flag()};
    return mlx5dv_create_qp(adapter(), &attributes, &extra);
  }
};

}  // namespace

ReorderDepths reorder_depths(const Device& device) {
  ibv_context* context = device.verbs();
  mlx5dv_context offered{.comp_mask = MLX5DV_CONTEXT_MASK_OOO_RECV_WRS};
  if (context == nullptr || !mlx5dv_is_supported(context->device) ||
      mlx5dv_query_device(context, &offered) != 0 ||
      (offered.comp_mask & MLX5DV_CONTEXT_MASK_OOO_RECV_WRS) == 0)
    return {};
  return {.rc = offered.ooo_recv_wrs_caps.max_rc, .dc = offered.ooo_recv_wrs_caps.max_dct};
}

std::uint32_t reorder_flag() { return MLX5DV_QP_CREATE_OOO_DP; }

std::unique_ptr<QpKind> reordering_rc_qps(Device& device, const StreamPlan& plan) {
  return std::make_unique<ReorderingQps>(device, plan);
}

#else

ReorderDepths reorder_depths(const Device& /*device*/) { return {}; }
std::uint32_t reorder_flag() { return 0; }
std::unique_ptr<QpKind> reordering_rc_qps(Device& /*device*/, const StreamPlan& /*plan*/) {
  return nullptr;
}

#endif

}  // namespace perftest
