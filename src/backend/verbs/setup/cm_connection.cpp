#include "backend/verbs/setup/cm_connection.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <map>
#include <utility>

#include "backend/verbs/setup/connection.h"
#include "backend/verbs/setup/ece.h"
#include "engine/staging.h"
#include "util/mtu.h"

namespace perftest {

CmConnection::CmConnection(const StreamPlan& plan, const Control& control, CmRoute route,
                           const Stop& stop)
    : plan_(&plan), control_(&control), route_(std::move(route)), stop_(&stop) {
  if (plan.role.side == Side::server)
    listener_ = events_.listen(is_datagram() ? RDMA_PS_UDP : RDMA_PS_TCP, route_.local,
                               control.tcp_port, static_cast<int>(plan.workload.qps));
}

// cxgb4 fails an upstream server's rdma_disconnect if its client has closed first.
CmConnection::~CmConnection() {
  const Role& role = plan_->role;
  if (role.side != Side::client || role.peer != PeerKind::perftest || ids_.empty() ||
      ids_.front()->verbs->device->transport_type != IBV_TRANSPORT_IWARP)
    return;
  const Instant deadline = steady_now() + std::chrono::seconds(2);
  try {
    for (std::size_t open = ids_.size(); open > 0;) {
      const auto event = events_.await(*stop_, deadline);
      if (!event) return;
      if (event->type == RDMA_CM_EVENT_DISCONNECTED) --open;
    }
  } catch (const std::exception&) {
    return;  // The run was stopped, so keep its own outcome.
  }
}

void CmConnection::join(QpSet& qp_set, ibv_pd* pd) {
  device_ = qp_set.device;
  pd_ = pd;
  const bool is_server = listener_ != nullptr;
  if (is_server)
    accept(qp_set);
  else
    for (QpContext& qp_context : qp_set.qps) connect(qp_context);

  // rdma_cm tells a UD server nothing of its client.
  const Workload& workload = plan_->workload;
  if (!is_datagram() || !(workload.test.is_latency() || workload.bidirectional)) return;
  if (is_server)
    learn_return_addresses(qp_set);
  else
    announce_address(qp_set);
}

// Upstream perftest fills and registers its buffer while it connects, so this wait uses the timeout
// of the largest size.
CmEvent CmConnection::next_event() const {
  const Duration timeout = plan_->progress_timeouts.back();
  if (const auto event = events_.await(*stop_, steady_now() + timeout)) return *event;
  throw Error(fmt::format("queue pair {} of {} was not connected within {}",
                          std::max<std::size_t>(ids_.size(), 1), plan_->workload.qps,
                          show_seconds(timeout)),
              {}, "check that both sides have -R, and the same --qp (-q) and --connection (-c)");
}

rdma_conn_param CmConnection::conn_param_for(const ibv_qp* qp) const {
  const auto reads = static_cast<std::uint8_t>(
      plan_->workload.test.fetches() ? plan_->queues.outstanding_reads : 0);
  return {.responder_resources = reads,
          .initiator_depth = reads,
          .retry_count = plan_->path.retry_count,
          .rnr_retry_count = plan_->path.retry_count,
          .srq = static_cast<std::uint8_t>(qp->srq != nullptr),
          .qp_num = qp->qp_num};
}

// rdma_cm does not own these QPs, so it only supplies the attributes for each transition.
void CmConnection::advance(rdma_cm_id* id, ibv_qp* qp, ibv_qp_state state,
                           const rdma_conn_param& conn_param) {
  ibv_qp_attr attributes{.qp_state = state};
  int mask = state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
  if (!is_datagram() || state == IBV_QPS_INIT)
    check_cm(rdma_init_qp_attr(id, &attributes, &mask), "prepare a queue pair");
  if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP && (mask & IBV_QP_STATE) == 0)
    return;
  attributes.max_dest_rd_atomic = conn_param.responder_resources;
  attributes.max_rd_atomic = conn_param.initiator_depth;
  attributes.min_rnr_timer = rnr_timer;
  attributes.timeout = plan_->path.ack_timeout;
  // Upstream perftest uses the route's MTU, whatever was agreed.
  if (plan_->role.peer == PeerKind::perftest_ng)
    attributes.path_mtu =
        std::min(attributes.path_mtu, static_cast<ibv_mtu>(mtu_code_of(plan_->path.mtu_bytes)));
  modify_qp(*device_, qp, attributes, mask);
}

void CmConnection::to_rts(rdma_cm_id* id, ibv_qp* qp, const rdma_conn_param& conn_param) {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS})
    advance(id, qp, state, conn_param);
}

// This retries because an upstream perftest server reports ready before it starts to listen.
void CmConnection::connect(QpContext& qp_context) {
  const Instant deadline = steady_now() + control_->timeout;
  for (;; stop_->sleep_until(steady_now() + std::chrono::milliseconds(100))) {
    CmId id = events_.resolve(is_datagram() ? RDMA_PS_UDP : RDMA_PS_TCP, route_.local.with_port(0),
                              route_.peer.with_port(control_->tcp_port), plan_->path.tos, *stop_,
                              deadline + std::chrono::seconds(2));
    rdma_conn_param conn_param = conn_param_for(qp_context.qp);
    if (qp_context.qp->state == IBV_QPS_RESET)
      advance(id.get(), qp_context.qp, IBV_QPS_INIT, conn_param);
    EceNegotiation ece(id.get(), qp_context.qp);
    ece.offer();
    CmEvent event =
        ask_to_connect(id.get(), conn_param)
            ? next_event()
            : CmEvent{.type = RDMA_CM_EVENT_REJECTED, .status = -ECONNREFUSED, .id = id.get()};
    while (event.id != id.get()) event = next_event();

    if (event.type == RDMA_CM_EVENT_CONNECT_RESPONSE) {
      conn_param.initiator_depth =
          std::min(conn_param.initiator_depth, event.connection.initiator_depth);
      ece.adopt_reply();
      to_rts(id.get(), qp_context.qp, conn_param);
      check_cm(rdma_establish(id.get()), "connect a queue pair");
    } else if (event.type == RDMA_CM_EVENT_ESTABLISHED && is_datagram()) {
      to_rts(id.get(), qp_context.qp, conn_param);
      set_remote(qp_context, event.datagram.ah_attr, event.datagram.qp_num);
    } else if (event.type != RDMA_CM_EVENT_ESTABLISHED) {
      if (steady_now() < deadline) continue;
      throw Error(fmt::format("cannot connect queue pair {} through rdma_cm", ids_.size() + 1),
                  event.describe(),
                  "check that both sides have -R, and the same --qp (-q) and --connection (-c)");
    }
    ids_.push_back(std::move(id));
    return;
  }
}

void CmConnection::accept(QpSet& qp_set) {
  for (std::size_t established = 0; established < qp_set.qps.size();) {
    const CmEvent event = next_event();
    if (event.type == RDMA_CM_EVENT_ESTABLISHED) {
      ++established;
      continue;
    }
    if (event.type != RDMA_CM_EVENT_CONNECT_REQUEST)
      throw Error("cannot accept a queue pair through rdma_cm", event.describe());
    CmId id(event.id);
    if (ids_.size() == qp_set.qps.size())
      throw Error("the two sides disagree on --qp (-q)",
                  "the client connects more queue pairs than this side has");
    ibv_qp* qp = qp_set.qps[ids_.size()].qp;
    rdma_conn_param conn_param = conn_param_for(qp);
    conn_param.initiator_depth =
        std::min(conn_param.initiator_depth, event.connection.initiator_depth);
    conn_param.responder_resources =
        std::min(conn_param.responder_resources, event.connection.responder_resources);
    EceNegotiation ece(id.get(), qp);
    ece.adopt_request();
    to_rts(id.get(), qp, conn_param);
    ece.reply();
    if (is_datagram()) {
      ++established;
      // Post a receive for the client's address announcement, which may arrive at once.
      const QpContext& qp_context = qp_set.qps[ids_.size()];
      ibv_sge sge{.addr = qp_context.recv_buf, .length = grh_bytes + 4, .lkey = qp_context.lkey};
      ibv_recv_wr wr{.wr_id = ids_.size(), .sg_list = &sge, .num_sge = 1};
      ibv_recv_wr* bad_wr = nullptr;
      if (plan_->role.sends && (qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &wr, &bad_wr)
                                                   : ibv_post_recv(qp, &wr, &bad_wr)) != 0)
        throw Error("cannot post a receive for the client's address");
    }
    check_cm(rdma_accept(id.get(), &conn_param), "accept a queue pair");
    ids_.push_back(std::move(id));
  }
  if (!is_datagram()) stop_listening();
}

void CmConnection::set_remote(QpContext& qp_context, ibv_ah_attr vector, std::uint32_t remote_qpn) {
  qp_context.ah = device_->create_ah(pd_, vector);
  if (qp_context.ah == nullptr) fail_to_reach(*device_, vector, errno);
  ahs_.emplace_back(qp_context.ah, Release{device_});
  qp_context.remote_qpn = remote_qpn;
  qp_context.qkey = RDMA_UDP_QKEY;
}

ibv_wc CmConnection::await_completion(ibv_cq* cq) const {
  const Instant deadline = steady_now() + control_->timeout;
  ibv_wc completion{};
  while (ibv_poll_cq(cq, 1, &completion) == 0) {
    if (steady_now() > deadline)
      throw Error("the client's UD address did not arrive", {},
                  "a datagram may have been lost: run it again");
    stop_->sleep_until(steady_now() + std::chrono::microseconds(100));
  }
  if (completion.status != IBV_WC_SUCCESS)
    throw Error("the client's UD address did not arrive", ibv_wc_status_str(completion.status));
  return completion;
}

void CmConnection::announce_address(const QpSet& qp_set) const {
  for (const QpContext& qp_context : qp_set.qps) {
    ibv_sge sge{.addr = qp_context.send_buf, .length = 4, .lkey = qp_context.lkey};
    ibv_send_wr wr{.sg_list = &sge,
                   .num_sge = 1,
                   .opcode = IBV_WR_SEND_WITH_IMM,
                   .send_flags = IBV_SEND_SIGNALED};
    wr.imm_data = htonl(qp_context.qp->qp_num);
    wr.wr.ud = {
        .ah = qp_context.ah, .remote_qpn = qp_context.remote_qpn, .remote_qkey = qp_context.qkey};
    ibv_send_wr* bad_wr = nullptr;
    if (const int code = ibv_post_send(qp_context.qp, &wr, &bad_wr); code != 0)
      throw system_failure("cannot send our UD address", code);
    static_cast<void>(await_completion(qp_set.send_cq));
  }
}

void CmConnection::learn_return_addresses(QpSet& qp_set) {
  std::map<std::uint32_t, QpContext*> by_number;
  for (QpContext& qp_context : qp_set.qps) by_number[qp_context.qp->qp_num] = &qp_context;
  for (std::size_t left = qp_set.qps.size(); left != 0; --left) {
    ibv_wc arrival = await_completion(qp_set.recv_cq);
    // With an SRQ, the message may have consumed another QP's receive.
    const QpContext& taken = qp_set.qps.at(arrival.wr_id);
    ibv_ah_attr vector{};
    if (ibv_init_ah_from_wc(device_->verbs(), route_.port, &arrival,
                            reinterpret_cast<ibv_grh*>(
                                read_from({.copier = taken.copier}, taken.recv_buf, grh_bytes)),
                            &vector) != 0)
      fail_to_reach(*device_, vector, errno);
    set_remote(*by_number.at(arrival.qp_num), vector, ntohl(arrival.imm_data));
    fill_bytes({.copier = taken.copier}, taken.recv_buf, grh_bytes + 4);
  }
}

}  // namespace perftest
