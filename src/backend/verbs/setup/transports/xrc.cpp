#include <fcntl.h>

#include <memory>

#include "backend/verbs/setup/transports/qp_kind.h"
#include "util/error.h"

namespace perftest {
namespace {

// A target QP has no queues. Each request names the SRQ, which also gives the protection domain.
class XrcQps final : public QpKind {
 public:
  XrcQps(Device& device, const StreamPlan& plan) : QpKind(device, plan) {
    // With no file, the domain is this process's own.
    ibv_xrcd_init_attr attributes{.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
                                  .fd = -1,
                                  .oflags = O_CREAT};
    xrcd_.reset(ibv_open_xrcd(adapter(), &attributes));
    const int code = errno;
    if (!xrcd_)
      throw system_failure("cannot open an XRC domain on " + device.identity().name, code)
          .as_unsupported(code == EOPNOTSUPP);
  }

  ibv_srq* create_srq(ibv_pd* pd, ibv_srq_init_attr& basic, ibv_cq* arrivals) override {
    ibv_srq_init_attr_ex attributes{.attr = basic.attr,
                                    .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                                 IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
                                    .srq_type = IBV_SRQT_XRC,
                                    .pd = pd,
                                    .xrcd = xrcd_.get(),
                                    .cq = arrivals};
    return receives_ = ibv_create_srq_ex(adapter(), &attributes);
  }

  ibv_qp* create_qp(ibv_qp_init_attr_ex& attributes, QpEnd end) override {
    if (end == QpEnd::target) {
      attributes = {
          .qp_type = IBV_QPT_XRC_RECV, .comp_mask = IBV_QP_INIT_ATTR_XRCD, .xrcd = xrcd_.get()};
    } else {
      attributes.qp_type = IBV_QPT_XRC_SEND;
      attributes.recv_cq = nullptr;
      attributes.srq = nullptr;
      attributes.cap.max_recv_wr = attributes.cap.max_recv_sge = 0;
    }
    return device_->create_qp(attributes);
  }

  void prepare(ibv_qp* qp, QpEnd end, const Path& path, QpAddress& own) override {
    QpKind::prepare(qp, end, path, own);
    if (receives_ == nullptr) return;
    if (const int code = ibv_get_srq_num(receives_, &own.srq_number); code != 0)
      throw system_failure("cannot read the number of an XRC receive queue", code);
  }

  void set_remote(QpContext& qp_context, const QpAddress& remote) const override {
    qp_context.remote_qpn = remote.srq_number;
    qp_context.address = [](const QpContext& own) {
      ibv_wr_set_xrc_srqn(own.qp_ex, own.remote_qpn);
    };
  }

 private:
  std::unique_ptr<ibv_xrcd, int (*)(ibv_xrcd*)> xrcd_{nullptr, ibv_close_xrcd};
  ibv_srq* receives_ = nullptr;
};

}  // namespace

std::unique_ptr<QpKind> xrc_qps(Device& device, const StreamPlan& plan) {
  return std::make_unique<XrcQps>(device, plan);
}

}  // namespace perftest
