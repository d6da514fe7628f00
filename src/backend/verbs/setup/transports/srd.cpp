#include <fmt/format.h>
#include <infiniband/efadv.h>

#include <memory>
#include <string>

#include "backend/verbs/setup/transports/qp_kind.h"
#include "util/error.h"

namespace perftest {
namespace {

// EFA's reliable datagrams, which are set up and addressed as UD's are.
class SrdQps final : public QpKind {
 public:
  SrdQps(Device& device, const StreamPlan& plan) : QpKind(device, plan) {
    const std::string what = "--connection (-c) SRD cannot run";
    const std::string name = device.identity().name;
    if (efadv_query_device(adapter(), &offered_, sizeof(offered_)) != 0)
      throw Error(what, name + " is not an EFA adapter").as_unsupported();
    const Workload& workload = plan.workload;
    if (workload.test.verb == Verb::read &&
        (offered_.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) == 0)
      throw Error(what, name + " has no RDMA read").as_unsupported();
    // EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE, which older headers lack.
    constexpr std::uint32_t has_rdma_write = 1U << 3U;
    if (workload.test.verb == Verb::write && (offered_.device_caps & has_rdma_write) == 0)
      throw Error(what, name + " or its libefa has no RDMA write",
                  "writes need rdma-core 46 or later, and an instance type that has them")
          .as_unsupported();
    if (workload.test.verb != Verb::send && workload.largest_size() > offered_.max_rdma_size)
      throw Error(what,
                  fmt::format("{} reads or writes at most {} bytes", name, offered_.max_rdma_size));
    if (HAVE_EFA_SL == 0 && plan.path.service_level > 0)
      throw Error("--sl (-S) cannot run on SRD", "this build's libefa has no service levels",
                  "build with a later rdma-core")
          .as_unsupported();
  }

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes, QpEnd /*end*/) override {
    efadv_qp_init_attr extra{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
    attributes.qp_type = IBV_QPT_DRIVER;
#if HAVE_EFA_SL
    extra.sl = plan_->path.service_level;
#endif
    if (plan_->workload.test.verb == Verb::write && attributes.cap.max_inline_data > 0) {
      bool has_inline_writes = false;
#if HAVE_EFA_INLINE_WRITE
      // Inline writes need 128-byte WQEs. libefa does not check that the adapter has them, and
      // only the larger inline size shows it.
      has_inline_writes = offered_.inline_buf_size_ex > offered_.inline_buf_size;
      if (has_inline_writes) extra.flags |= EFADV_QP_FLAGS_INLINE_WRITE;
#endif
      // Without the flag, libefa would grant the size for sends and refuse each inline write.
      if (!has_inline_writes) attributes.cap.max_inline_data = 0;
    }
    return efadv_create_qp_ex(adapter(), &attributes, &extra, sizeof(extra));
  }

  void connect(ibv_qp* qp, QpEnd /*end*/, const Path& path, QpAddress& local,
               const QpAddress& remote) override {
    ibv_qp_attr attributes{.qp_state = IBV_QPS_RTR};
    modify_qp(*device_, qp, attributes, 0);
    attributes = sending_attributes(path, local, remote);
    const bool retries = (offered_.device_caps & EFADV_DEVICE_ATTR_CAPS_RNR_RETRY) != 0;
    modify_qp(*device_, qp, attributes, IBV_QP_SQ_PSN | (retries ? IBV_QP_RNR_RETRY : 0));
  }

  void set_remote(QpContext& qp_context, const QpAddress& remote) const override {
    qp_context.remote_qpn = remote.qp_number;
    qp_context.address = [](const QpContext& own) {
      ibv_wr_set_ud_addr(own.qp_ex, own.ah, own.remote_qpn, own.qkey);
    };
  }

  [[nodiscard]] bool is_addressed() const override { return true; }

  // EFA serves reads and writes only to a peer for which it has an address handle.
  [[nodiscard]] bool target_needs_ah() const override {
    return plan_->workload.test.verb != Verb::send;
  }

 private:
  efadv_device_attr offered_{};
};

}  // namespace

std::unique_ptr<QpKind> srd_qps(Device& device, const StreamPlan& plan) {
  return std::make_unique<SrdQps>(device, plan);
}

}  // namespace perftest
