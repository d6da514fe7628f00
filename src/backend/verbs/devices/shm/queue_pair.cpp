#include "backend/verbs/devices/shm/queue_pair.h"

namespace perftest::shm {
namespace {

// For every opcode that soft0 has, IBV_QP_EX_WITH_x equals 1 << IBV_WR_x.
std::uint64_t opcodes_of(ibv_qp_type type) {
  constexpr std::uint64_t sends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
  constexpr std::uint64_t writes = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
  constexpr std::uint64_t fetches = IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |
                                    IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
  if (type == IBV_QPT_RC) return sends | writes | fetches;
  if (type == IBV_QPT_UC) return sends | writes;
  if (type != IBV_QPT_UD) refuse(EOPNOTSUPP);
  return sends;
}

// Refuses whatever the constructor could not honour.
std::uint64_t checked_qp_ex_opcodes(const ibv_qp_init_attr_ex& attributes) {
  constexpr unsigned known = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
  const ibv_qp_cap& capacity = attributes.cap;
  if ((attributes.comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || attributes.send_cq == nullptr ||
      attributes.recv_cq == nullptr || capacity.max_send_wr > max_depth ||
      capacity.max_send_sge > max_sge || capacity.max_inline_data > max_inline_bytes)
    refuse(EINVAL);
  const std::uint64_t asked =
      (attributes.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0 ? attributes.send_ops_flags : 0;
  if ((attributes.comp_mask & ~known) != 0 || (asked & ~opcodes_of(attributes.qp_type)) != 0)
    refuse(EOPNOTSUPP);
  return asked;
}

// Returns the attributes that a transition needs, from ibv_modify_qp(3). soft0 takes no others.
unsigned attributes_for(ibv_qp_type type, ibv_qp_state next) {
  const bool reliable = type == IBV_QPT_RC;
  const bool datagram = type == IBV_QPT_UD;
  unsigned mask = IBV_QP_STATE;
  if (next == IBV_QPS_INIT) {
    mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    mask |= datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  } else if (next == IBV_QPS_RTR) {
    if (!datagram) mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (reliable) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  } else if (next == IBV_QPS_RTS) {
    mask |= IBV_QP_SQ_PSN;
    if (reliable)
      mask |= IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;
  }
  return mask;
}

}  // namespace

QueuePair::QueuePair(Context& owner, const ibv_qp_init_attr_ex& attributes)
    : ibv_qp_ex{.qp_base = {.context = &owner,
                            .qp_context = attributes.qp_context,
                            .pd = attributes.pd,
                            .send_cq = attributes.send_cq,
                            .recv_cq = attributes.recv_cq,
                            .srq = attributes.srq,
                            .qp_type = attributes.qp_type}},
      owner_(&owner),
      opcodes_(opcodes_of(attributes.qp_type)),
      qp_ex_opcodes_(checked_qp_ex_opcodes(attributes)),
      signals_all_(attributes.sq_sig_all != 0),
      own_receives_(attributes.srq != nullptr
                        ? nullptr
                        : std::make_unique<ReceiveQueue>(
                              owner, ReceiveRing::Shape{.depth = attributes.cap.max_recv_wr,
                                                        .sges = attributes.cap.max_recv_sge})),
      receives_(own_receives_ ? own_receives_.get() : static_cast<ReceiveQueue*>(attributes.srq)),
      self_(publish(attributes)),
      sends_(owner.engine, owner.segment.directory(), owner.copiers, self_,
             *static_cast<CompletionQueue*>(attributes.send_cq)->ring(), attributes.cap) {
  qp_base.qp_num = self_.number;
  const std::uint32_t slot = slot_of(self_.number);
  if (slot >= owner.qps.size()) owner.qps.resize(slot + 1);
  owner.qps[slot] = this;
  offer_qp_ex();
}

QueuePair::~QueuePair() {
  sends_.reset();
  self_.record->state = IBV_QPS_RESET;
  self_.record->number = 0;
  owner_->qps[slot_of(self_.number)] = nullptr;
  owner_->segment.qp_numbers().give_back(self_.number);
}

Route QueuePair::publish(const ibv_qp_init_attr_ex& attributes) {
  const auto& arrivals = *static_cast<CompletionQueue*>(attributes.recv_cq);
  const std::uint32_t number = owner_->segment.qp_numbers().take();
  QpRecord& record = owner_->segment.directory().qps.at(slot_of(number));
  record.type = attributes.qp_type;
  record.pd = attributes.pd->handle;
  record.shares_receives = !own_receives_;
  record.receives = receives_->extent();
  record.completions = arrivals.extent();
  record.number = number;
  return {.number = number,
          .record = &record,
          .receives = receives_->ring(),
          .completions = arrivals.ring()};
}

void QueuePair::modify(const ibv_qp_attr& attributes, unsigned mask) {
  const ibv_qp_state next = attributes.qp_state;
  const bool steps_up = next <= IBV_QPS_RTS && next == self_.record->state + 1;
  if (mask != attributes_for(qp_base.qp_type, next) ||
      (!steps_up && next != IBV_QPS_RESET && next != IBV_QPS_ERR))
    refuse(EINVAL);

  store(attributes, mask);
  if (next == IBV_QPS_RESET) sends_.reset();
  self_.record->state = qp_base.state = next;
  if (next == IBV_QPS_RESET && own_receives_) own_receives_->discard_posted();
  if (next == IBV_QPS_ERR) owner_->engine.retry_stalled();
  flush_if_broken();
}

void QueuePair::store(const ibv_qp_attr& attributes, unsigned mask) {
  constexpr std::uint32_t psn_mask = 0xffffff;
  constexpr std::uint8_t longest_timer = 31;
  const auto has = [mask](unsigned attribute) { return (mask & attribute) != 0; };
  if ((has(IBV_QP_PORT) && (attributes.port_num != 1 || attributes.pkey_index != 0)) ||
      (has(IBV_QP_AV) && attributes.ah_attr.is_global == 0) ||
      (has(IBV_QP_PATH_MTU) &&
       (attributes.path_mtu < IBV_MTU_256 || attributes.path_mtu > IBV_MTU_4096)) ||
      (has(IBV_QP_MIN_RNR_TIMER) && attributes.min_rnr_timer > longest_timer) ||
      (has(IBV_QP_TIMEOUT) && attributes.timeout > longest_timer))
    refuse(EINVAL);

  QpRecord& record = *self_.record;
  if (has(IBV_QP_ACCESS_FLAGS)) record.access = attributes.qp_access_flags;
  if (has(IBV_QP_QKEY)) record.qkey = attributes.qkey;
  if (has(IBV_QP_MIN_RNR_TIMER)) record.rnr_timer = attributes.min_rnr_timer;
  if (has(IBV_QP_AV)) {
    peer_ = &owner_->engine.peer_at(attributes.ah_attr.grh.dgid);
    record.peer_token = peer_->token();
    record.peer_number = attributes.dest_qp_num;
    record.expected_psn = attributes.rq_psn & psn_mask;
  }
  if (has(IBV_QP_SQ_PSN))
    sends_.start(attributes.sq_psn & psn_mask, {.ack_timeout = attributes.timeout,
                                                .unanswered = attributes.retry_cnt,
                                                .not_ready = attributes.rnr_retry});
}

int QueuePair::post_receive(ibv_recv_wr* wr, ibv_recv_wr** bad_wr) {
  if (!own_receives_ || qp_base.state == IBV_QPS_RESET) [[unlikely]] {
    *bad_wr = wr;
    return EINVAL;
  }
  const int problem = own_receives_->post(wr, bad_wr);
  flush_if_broken();
  return problem;
}

void QueuePair::flush_if_broken() {
  if (self_.record->state.load(std::memory_order_relaxed) == IBV_QPS_ERR && own_receives_)
      [[unlikely]]
    flush_receives(*self_.receives, *self_.completions, self_.number);
}

}  // namespace perftest::shm
